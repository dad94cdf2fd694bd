import type { ConsumerOptions } from 'quittance';
import type { MemoryBrokerOptions } from 'quittance/testing';
import { Chance } from '../packages/testing/src/simulation/chance.ts';
import { drawRelease, EDITS, type Edit, edited, type Release } from './releases.ts';

/**
 * How handlers behave on an order. `overruns-once` ignores its signal, and writes after the cap. `loses-reply-once`
 * throws after the provider has charged. `always-kills` ends its process, as by running out of memory.
 */
export type Behaviour =
  | 'normal'
  | 'slow'
  | 'fails-once'
  | 'hangs-once'
  | 'overruns-once'
  | 'loses-reply-once'
  | 'always-fails'
  | 'always-kills'
  | (typeof ANSWERING)[number];

/**
 * Behaviours that give the answers which the last published version lacks. `not-yet` is put off more often than there
 * are attempts, and `steps-aside` gives up its ordering key as well. `is-timed` sets `deliverAt`, and `ends-list` skips
 * the rest. The others are the provider's: `stored-error` fails every request under the order's first key.
 */
const ANSWERING = [
  'not-yet',
  'steps-aside',
  'is-timed',
  'ends-list',
  'pends',
  'pends-then-fails',
  'stored-error',
  'declined',
] as const;

export interface Order {
  readonly id: string;
  readonly amount: number;
  readonly behaviour: Behaviour;
}

/** Whether no handler will finish it, once it is a dead letter. */
export function isHopeless({ behaviour }: Order): boolean {
  return ['always-fails', 'always-kills', 'pends-then-fails', 'declined', 'stored-error'].includes(behaviour);
}

export interface Message {
  readonly id: string;
  readonly atMs: number;
  readonly orderingKey: string | undefined;
  /** Absent for a body that is not JSON. */
  readonly order: Order | undefined;
}

/**
 * Something that people do to the system. It comes after that many more calls, or just ahead of the next message. At
 * the latest it comes once the workers are idle.
 */
export type PlannedEvent = { readonly afterCalls: number | 'next-message' } & (
  | { readonly kind: 'deploy'; readonly release: number; readonly gapMs: number; readonly kills: boolean }
  | { readonly kind: 'back-up' }
  /** A `dump` rewrites every row, which leaves a sign. A `snapshot` leaves none. */
  | { readonly kind: 'restore'; readonly from: 'dump' | 'snapshot'; readonly kills: boolean }
  | { readonly kind: 'careless-action' }
);

/** All of a run but its faults. */
export interface Scenario {
  readonly seed: number;
  readonly workers: number;
  readonly broker: MemoryBrokerOptions;
  /** The first is running at the start. */
  readonly releases: readonly [Release, ...Release[]];
  /** How the second release differs from the first. */
  readonly edits: readonly Edit[];
  readonly consumer: Pick<ConsumerOptions, 'concurrency' | 'ackAfter' | 'holdFollowers'>;
  readonly deadLetter: 'custody' | 'broker' | 'publisher';
  /** Whether pruning leaves a watermark, in place of tombstones. */
  readonly watermark: boolean;
  /** Whether each handler has an `onFailure`, and whether that says that no person is needed. */
  readonly onFailure?: 'handled' | 'unhandled' | undefined;
  /** Whether a lookup that finds nothing asks for a new key. */
  readonly newKeys?: boolean;
  readonly events: readonly PlannedEvent[];
  /** In the order they are sent. */
  readonly messages: readonly Message[];
}

/** What changes in a run. An upgrade needs the last published version, so no seed draws one by itself. */
export const CHANGES = ['none', 'deploy', 'rewind', 'upgrade'] as const;
export type Change = (typeof CHANGES)[number];

const BROKERS: readonly MemoryBrokerOptions[] = [
  { lease: { totalMs: 3_000 }, maxReceive: 2 },
  { ackProves: 'confirmed', deliveryLimit: 5 },
  { lease: { kind: 'connection' }, ackProves: 'sent', maxReleaseDelayMs: 0 },
  { lease: { kind: 'membership' }, ackProves: 'confirmed', maxReleaseDelayMs: 0 },
];
const BEHAVIOURS: readonly Behaviour[] = [
  'slow',
  'fails-once',
  'fails-once',
  'hangs-once',
  'overruns-once',
  'loses-reply-once',
  'loses-reply-once',
  'always-fails',
  'always-kills',
];
/** Past the retention, so that a copy can meet pruned evidence. */
const MUCH_LATER_MS = 20_000;

/** Scenarios are small, since many small runs reach more orders of events than a few large ones. */
export function scenarioOf(seed: number, only?: Change): Scenario {
  const chance = new Chance(`scenario:${seed}`);
  const drawn = chance.oneOf(['none', 'none', 'deploy', 'deploy', 'rewind']);
  const change = only ?? drawn;
  const deadLetter = chance.happens(0.8) ? 'custody' : chance.oneOf(['broker', 'publisher']);
  const first = drawRelease(chance, chance.happens(0.25) ? 2 : 1, change === 'none' ? 0.45 : 0.65);
  const edits = change === 'deploy' ? drawEdits(chance) : [];
  const second = edits.reduce((release, edit) => edited(release, edit, chance), first);
  const events = change === 'none' ? [] : change === 'rewind' ? drawRewind(chance) : drawDeploys(chance);
  for (let left = chance.oneOf([0, 0, 0, 1, 3]); left > 0; left--)
    events.splice(chance.between(0, events.length), 0, { kind: 'careless-action', afterCalls: drawCalls(chance) });
  const scenario: Scenario = {
    seed,
    workers: chance.oneOf([2, 2, 3]),
    // A route's own handler for skipped messages has the default cap, which is above the first broker's limit.
    broker: chance.oneOf(second.skips ? BROKERS.slice(1) : BROKERS),
    releases:
      change === 'upgrade' ? [{ ...first, lastVersion: true }, first] : edits.length > 0 ? [first, second] : [first],
    edits,
    consumer: {
      concurrency: chance.between(1, 4),
      ackAfter: deadLetter !== 'broker' && chance.happens(0.15) ? 'handoff' : 'commit',
      holdFollowers: deadLetter === 'custody' && chance.happens(0.3),
    },
    deadLetter,
    watermark: chance.happens(0.3),
    events,
    messages: drawMessages(chance, change === 'none' ? 0.3 : 0.55),
  };
  const answering = change !== 'upgrade' && chance.happens(0.4) ? withAnswers(scenario, chance) : scenario;
  return chance.happens(0.08) ? inBurst(answering) : answering;
}

/** Quick messages come first, so that the drawn ones are reserved ahead of their handler's slot. */
function inBurst(scenario: Scenario): Scenario {
  const quick = Array.from({ length: 3 * scenario.workers }, (_, index): Message => {
    const n = scenario.messages.length + index + 1;
    return {
      id: `m${n}`,
      atMs: 0,
      order: { id: `order-${n}`, amount: 10, behaviour: 'normal' },
      orderingKey: undefined,
    };
  });
  const drawn = scenario.messages.map((message) => ({
    ...message,
    atMs: message.atMs < MUCH_LATER_MS ? 0 : message.atMs,
  }));
  return { ...scenario, consumer: { ...scenario.consumer, concurrency: 1 }, messages: [...quick, ...drawn] };
}

function withAnswers(scenario: Scenario, chance: Chance): Scenario {
  const behaviours = new Map<string, Behaviour>();
  const messages = scenario.messages.map((message): Message => {
    const { order } = message;
    if (!order) return message;
    const behaviour = behaviours.get(order.id) ?? (chance.happens(0.6) ? chance.oneOf(ANSWERING) : order.behaviour);
    behaviours.set(order.id, behaviour);
    return { ...message, order: { ...order, behaviour } };
  });
  const onFailure = chance.oneOf([undefined, 'handled', 'handled', 'unhandled'] as const);
  return { ...scenario, messages, onFailure, newKeys: chance.happens(0.6) };
}

function drawEdits(chance: Chance): Edit[] {
  return [...new Set(Array.from({ length: chance.oneOf([1, 1, 1, 2]) }, () => chance.oneOf(EDITS)))];
}

function drawCalls(chance: Chance): number {
  return chance.between(0, chance.oneOf([4, 12, 40]));
}

function drawDeploys(chance: Chance): PlannedEvent[] {
  return chance.oneOf([[1], [1], [1, 0], [1, 0, 1]]).map((release) => ({
    kind: 'deploy',
    afterCalls: drawCalls(chance),
    release,
    gapMs: chance.oneOf([0, 50, 400, 1_500]),
    kills: chance.happens(0.3),
  }));
}

function drawRewind(chance: Chance): PlannedEvent[] {
  const from = chance.oneOf(['dump', 'snapshot']);
  // A new operation then takes a lost one's id while that one's worker still holds it.
  const afterCalls = chance.happens(0.4) ? 'next-message' : 1 + drawCalls(chance);
  return [
    { kind: 'back-up', afterCalls: chance.between(0, chance.oneOf([0, 2, 4, 15])) },
    { kind: 'restore', afterCalls, from, kills: chance.happens(0.3) },
  ];
}

function drawMessages(chance: Chance, unusualShare: number): Message[] {
  const messages: Message[] = [];
  const ordered = chance.happens(0.6);
  const count = chance.oneOf([1, 2, 2, 3, 3, 4]);
  for (let atMs = 0; messages.length < count; atMs += chance.oneOf([0, 0, 0, 5, 50, 300])) {
    const id = `m${messages.length + 1}`;
    const earlier = messages.length > 0 && chance.happens(0.35) ? chance.oneOf(messages) : undefined;
    if (earlier?.order) {
      if (chance.happens(0.2)) atMs += MUCH_LATER_MS;
      const order = chance.happens(0.2) ? { ...earlier.order, amount: earlier.order.amount + 1 } : earlier.order;
      messages.push({ ...earlier, id, atMs, order });
      continue;
    }
    const behaviour = chance.happens(unusualShare) ? chance.oneOf(BEHAVIOURS) : 'normal';
    const order = chance.happens(0.05) ? undefined : { id: `order-${messages.length + 1}`, amount: 10, behaviour };
    messages.push({ id, atMs, order, orderingKey: ordered ? chance.oneOf(['a', 'a', 'b']) : undefined });
  }
  return messages;
}
