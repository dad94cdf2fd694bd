import { Dice } from './dice.ts';

const endings = ['kill-worker', 'stop-worker'] as const;
const workerFaults = [
  ...endings,
  'freeze-worker',
  'cut-broker',
  'silence-broker',
  'cut-postgres',
  'silence-postgres',
  'lose-commit-reply',
] as const;

/** These take as long as they take. */
const procedures = ['deploy', 'rename-workflow', 'change-tenant', 'rename-consumer', 'redrive-blindly'] as const;

export type FaultKind =
  | (typeof workerFaults)[number]
  | (typeof procedures)[number]
  | 'pause'
  | 'restart-postgres'
  | 'crash-postgres'
  | 'restart-broker'
  | 'crash-broker'
  | 'freeze-broker';

export interface Fault {
  readonly kind: FaultKind;
  readonly atMs: number;
  /** How long its victim stays frozen, down, paused or out of reach. */
  readonly forMs: number;
  /** The worker that it strikes, or whose network it strikes. Other faults have none. */
  readonly worker: number | undefined;
}

export interface Terms {
  readonly seed: number;
  readonly durationMs: number;
  readonly leaseMs: number;
  /** How long a worker must be away to lose both its reservations and its messages. */
  readonly expiryMs: number;
  /** A broker that keeps nothing on disk would lose messages by its own restart, so it is only frozen. */
  readonly brokerKeepsMessages: boolean;
}

export const workerCount = 3;

/** The worker whose process never ends, so that a leak has the whole run to show. */
export const veteran = 0;

const fewestGaps = 6;
/** Workers hear of a pause within five seconds. */
const shortestPauseMs = 5_000;

/** The faults of a run, in the order that they begin. Kinds are dealt from a deck, so that none is left out for long. */
export function scheduleOf(terms: Terms): Fault[] {
  const { seed, durationMs, leaseMs, expiryMs, brokerKeepsMessages } = terms;
  const dice = new Dice(seed, 'faults');
  const kinds: FaultKind[] = [...workerFaults, 'kill-worker', 'freeze-worker', 'restart-postgres', 'crash-postgres'];
  kinds.push(...procedures, 'pause');
  kinds.push('freeze-broker', ...(brokerKeepsMessages ? (['restart-broker', 'crash-broker'] as const) : []));
  // Any closer, and the workers would seldom recover far enough to have work under way.
  const meanGapMs = Math.min(Math.max(2.5 * leaseMs, expiryMs), durationMs / fewestGaps);

  const faults: Fault[] = [];
  let atMs = 0;
  for (;;) {
    for (const kind of dice.shuffled(kinds)) {
      atMs += 1 + dice.below(2 * meanGapMs);
      if (atMs >= durationMs) return faults;
      faults.push({ kind, atMs, forMs: lengthOf(kind, terms, dice), worker: victimOf(kind, dice) });
    }
  }
}

/** A worker's freeze always outlasts its leases. Of the other faults, some do and some do not. */
function lengthOf(kind: FaultKind, { leaseMs, expiryMs }: Terms, dice: Dice): number {
  if (procedures.some((procedure) => procedure === kind)) return 0;
  if (kind === 'pause') return shortestPauseMs + dice.below(leaseMs);
  if (kind === 'freeze-worker') return expiryMs + 1_000 + dice.below(leaseMs);
  if (kind === 'silence-broker' || kind === 'freeze-broker') return dice.below(2 * expiryMs);
  return dice.below((kind === 'silence-postgres' ? 3 : 1.5) * leaseMs);
}

function victimOf(kind: FaultKind, dice: Dice): number | undefined {
  if (endings.some((ending) => ending === kind)) return veteran + 1 + dice.below(workerCount - 1);
  return workerFaults.some((fault) => fault === kind) ? dice.below(workerCount) : undefined;
}
