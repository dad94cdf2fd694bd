import type { CustodyEntry } from './evidence.ts';
import type { OperationRef } from './intervention.ts';
import type { Trace } from './keys.ts';
import type { Incident, OperationFilter, OperationSummary, Pause } from './overview.ts';

export interface SearchOptions extends Omit<OperationFilter, 'keyPrefix' | 'compensated'> {
  /** Default: 50. */
  readonly limit?: number | undefined;
  /** Reads every operation, so that the result is never `incomplete`. It takes as long as the ledger is large. */
  readonly thorough?: boolean | undefined;
}

/** What of an operation a text can be, the best match first. `commit` is the effect id of a transactional handler. */
export const MATCHES = [
  'key',
  'key-in-another-case',
  'effect-id',
  'provider-key',
  'message-id',
  'key-part',
  'commit',
] as const;

export interface SearchHit extends Omit<OperationSummary, 'cursor'> {
  /** `key-part` is the start or the end of its key. */
  readonly matched: (typeof MATCHES)[number];
}

/** An empty result does not show that nothing was done: the ledger knows only what it has seen and still keeps. */
export interface SearchResult {
  /** The best match first. */
  readonly operations: readonly SearchHit[];
  /** The messages in custody that have this id and no operation. */
  readonly messages: readonly CustodyEntry[];
  /** Where exactly this key has no operation, but has left a trace. */
  readonly traces: ReadonlyArray<{
    /** Absent where it was erased from every workflow. */
    readonly workflow: string | undefined;
    readonly tenant: string | undefined;
    readonly trace: Trace;
  }>;
  /** Whether more operations match than are listed. */
  readonly more: boolean;
  /**
   * Whether it stopped at a bound, so that an operation which matches may be missing. Keys, their starts and the ids of
   * outside calls are found at once. The rest needs an index that workers build in the background, in segments of
   * 32,768 operations. So this is set while over 100,000 operations are open or not yet indexed, for a text of under
   * four characters once there is more than one segment, and where over 1,000 keys begin or end alike.
   */
  readonly incomplete: boolean;
}

/** Of two keys that have the text as a part, the shorter is nearer to it. Otherwise the newer comes first. */
export function compareHits(a: SearchHit, b: SearchHit): number {
  return (
    MATCHES.indexOf(a.matched) - MATCHES.indexOf(b.matched) ||
    (a.matched === 'key-part' ? a.key.length - b.key.length : 0) ||
    b.since.getTime() - a.since.getTime()
  );
}

/** Another operation that belongs with this one. */
export interface Relative extends OperationRef {
  /** A `separate-run` ran a payload that conflicted with this one, and this one ran apart from its `original`. */
  readonly relation: 'earlier-step' | 'later-step' | 'separate-run' | 'original';
  /** For a separate run, the hash of the conflicting payload. */
  readonly fingerprint: string | undefined;
}

/** What bears on an operation beside its own evidence, as the ledger has it now. */
export interface Surroundings {
  readonly at: Date;
  readonly relatives: readonly Relative[];
  /** Those that hold up its consumer. */
  readonly pauses: readonly Pause[];
  /** Whether a live worker of its consumer has code for it. */
  readonly isServed: boolean;
  /** The outbox's destinations that a live worker publishes to. */
  readonly relayed: readonly string[];
  /** The latest loss of commits in which it may have gone further than its evidence shows. */
  readonly loss: Pick<Incident, 'since' | 'until'> | undefined;
  /** Set where a rebuild has removed its effect: it runs again when its message comes, or the rebuild has ended first. */
  readonly rebuild: 'awaited' | 'missed' | undefined;
}

export interface SearchStore {
  /** Up to ten operations with an outside call that has this id in any case, as its effect or while it is pending. */
  withEffect(effectId: string): Promise<OperationRef[]>;
  /** `undefined` if there is no such operation. */
  surroundingsOf(operation: OperationRef): Promise<Surroundings | undefined>;
}
