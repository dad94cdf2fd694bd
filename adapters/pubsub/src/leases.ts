import {
  type AckResult,
  type Delivery,
  groupBy,
  type LeaseResult,
  type Runtime,
  type Settlement,
} from '@quittance/core';
import { applyChange, type Change, type Verdict } from './ack-ids.ts';
import { CALL_DEADLINE_MS, type Subscriber } from './connection.ts';
import type { ExactlyOnce } from './exactly-once.ts';

export const LONGEST_LEASE_MS = 600_000;

const LAPSED: Verdict = { status: 'stale', reason: 'the lease had run out' };
const FOREIGN: Verdict = { status: 'stale', reason: 'the delivery is not from this subscription' };

interface Lease {
  readonly ackId: string;
  /** Until when the message is certain to be ours, as far as Pub/Sub keeps its word. */
  heldUntil: number;
}

export interface LeasesParts {
  readonly subscriber: Subscriber;
  readonly subscription: string;
  readonly runtime: Runtime;
  /** Absent unless the subscription is known to have it. */
  readonly exactlyOnce: ExactlyOnce | undefined;
}

export function toSeconds(ms: number, least: number): number {
  return Math.max(least, Math.ceil(Math.min(ms, LONGEST_LEASE_MS) / 1000));
}

/**
 * The emulator puts a nacked message behind the rest of its key. One whose lease runs out keeps its place everywhere.
 */
export function releaseSeconds(delayMs: number, ordered: boolean): number {
  return toSeconds(delayMs, ordered ? 1 : 0);
}

function changeOf(settlement: Settlement): Change | undefined {
  if (settlement.action === 'reject') return undefined;
  if (settlement.action === 'ack') return 'ack';
  return releaseSeconds(settlement.delayMs, settlement.delivery.orderingKey !== undefined);
}

/**
 * Extends and settles deliveries by their ack ids. Without exactly-once delivery Pub/Sub answers OK to an id that has
 * expired, so there our own clock judges what its answer is worth.
 */
export class Leases {
  readonly #parts: LeasesParts;
  readonly #leases = new WeakMap<Delivery, Lease>();

  constructor(parts: LeasesParts) {
    this.#parts = parts;
  }

  keep(delivery: Delivery, ackId: string, heldUntil: number): void {
    this.#leases.set(delivery, { ackId, heldUntil });
  }

  /**
   * Sets the lease that deliveries arrive with. The core takes it for granted, so only here can it be asked for again.
   */
  async begin(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    const deadline = performance.now() + CALL_DEADLINE_MS;
    const results = await this.extend(deliveries, durationMs, deadline);
    const unanswered = deliveries.filter((_, index) => results[index]?.status === 'unknown');
    const repeats = await this.extend(unanswered, durationMs, deadline);
    return results.map((result) => (result.status === 'unknown' ? (repeats.shift() ?? result) : result));
  }

  async extend(
    deliveries: readonly Delivery[],
    durationMs: number,
    deadline: number = performance.now() + CALL_DEADLINE_MS,
  ): Promise<LeaseResult[]> {
    const judged = this.#parts.exactlyOnce !== undefined;
    const verdicts = await this.#apply(deliveries, toSeconds(durationMs, 1), deadline, judged);
    return verdicts.map((verdict): LeaseResult => {
      if (verdict.status === 'ok') return { status: 'extended' };
      return { status: verdict.status === 'stale' ? 'lost' : 'unknown', reason: verdict.reason };
    });
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    const deadline = performance.now() + CALL_DEADLINE_MS;
    const judged = (await this.#parts.exactlyOnce?.isOn()) ?? false;
    const results = new Map<Settlement, AckResult>();
    const byChange = groupBy(settlements, changeOf);
    const send = async (change: Change): Promise<void> => {
      const group = byChange.get(change) ?? [];
      const deliveries = group.map(({ delivery }) => delivery);
      const verdicts = await this.#apply(deliveries, change, deadline, judged);
      for (const [index, settlement] of group.entries()) results.set(settlement, resultOf(verdicts[index], judged));
    };
    // Acks go first: a nack brings back the later messages of its ordering key, and voids their ids.
    await send('ack');
    await Promise.all([...byChange.keys()].filter((change) => typeof change === 'number').map(send));
    return settlements.map(
      (settlement) => results.get(settlement) ?? { status: 'refused', reason: 'Pub/Sub cannot reject one message' },
    );
  }

  /** `judged`: Pub/Sub itself refuses an id that has expired. */
  async #apply(deliveries: readonly Delivery[], change: Change, deadline: number, judged: boolean): Promise<Verdict[]> {
    const { subscriber, subscription, runtime } = this.#parts;
    const sentAt = runtime.now();
    const leases = deliveries.map((delivery) => this.#leases.get(delivery));
    const known = leases.filter((lease) => lease !== undefined);
    const live = known.filter(({ heldUntil }) => sentAt < heldUntil);
    // A late ack may still spare a redelivery. A late deadline could move the lease of whoever has the message now.
    const late = judged || change === 'ack' ? known.filter(({ heldUntil }) => sentAt >= heldUntil) : [];

    const verdicts = new Map<Lease, Verdict | undefined>();
    // The late go apart, since one id that fails leaves the rest of its request without a verdict.
    for (const sent of [late, live]) {
      const ackIds = sent.map(({ ackId }) => ackId);
      const answers = await applyChange(subscriber, { subscription, ackIds, change }, deadline);
      const answeredAt = runtime.now();
      for (const [index, lease] of sent.entries()) {
        const answer = answers[index];
        // Only an ack is a claim. To doubt a renewal for its slow answer would abort work just when the load is high.
        if (answer?.status === 'ok' && change === 'ack' && !judged && answeredAt >= lease.heldUntil) continue;
        verdicts.set(lease, answer);
        if (answer?.status === 'ok' && change !== 'ack') lease.heldUntil = sentAt + change * 1000;
      }
    }
    return leases.map((lease) => (lease ? (verdicts.get(lease) ?? LAPSED) : FOREIGN));
  }
}

function resultOf(verdict: Verdict = LAPSED, exactlyOnce: boolean): AckResult {
  if (verdict.status === 'ok') return { status: exactlyOnce ? 'confirmed' : 'accepted' };
  return { status: verdict.status === 'unknown' ? 'unknown' : 'refused', reason: verdict.reason };
}
