import type { StoredScope } from '../broker/scope.ts';
import type { SourceLag } from '../broker/source.ts';
import type { Duration } from '../duration.ts';
import type { MissingShard } from './coverage.ts';
import type { CustodyCause } from './custody.ts';
import type { Rebuild } from './keys.ts';
import type { OperationState } from './operation.ts';

/** The whole ledger at one moment, by its own clock. */
export interface Status extends Attention {
  readonly workflows: readonly WorkflowStatus[];
  /** Those that have reported in the last twenty seconds. */
  readonly workers: readonly WorkerStatus[];
  readonly pauses: readonly Pause[];
  /** Those that are under way. Absent if there are none. */
  readonly rebuilds?: readonly Rebuild[] | undefined;
  /** One for each live consumer whose source reports its lag. Absent if there are none. */
  readonly lag?: readonly ConsumerLag[] | undefined;
}

/** How far a consumer is behind its source, over all its workers. */
export interface ConsumerLag {
  readonly consumer: string;
  /** Absent unless figures from the last fifteen seconds cover each partition once. */
  readonly messages?: number | undefined;
  /** The age of the oldest of those figures. */
  readonly ageMs?: number | undefined;
}

/** One worker's figure, and how old it was when the worker passed it on. */
export interface MeasuredLag extends SourceLag {
  readonly ageMs: number;
}

/** What is waiting, for a person or for a broker. */
export interface Attention {
  readonly at: Date;
  /** The shards that are left out, if any are. `needsPerson` then has the cause `shard-down`. */
  readonly missingShards?: readonly MissingShard[] | undefined;
  /**
   * One for each cause, the oldest first. `unserved` and `overdue` are messages in custody, and `blocked` and
   * `unrelayed` are outbox entries. `stalled` counts the consumers of live workers that have stalled or meet a refused
   * statement. `ledger.incidents()` lists the rest.
   */
  readonly needsPerson: ReadonlyArray<{
    readonly cause: CustodyCause | 'blocked' | 'unserved' | 'overdue' | 'unrelayed' | 'stalled' | Incident['cause'];
    readonly count: number;
    /** Set where the count stopped at its bound. */
    readonly atLeast?: boolean | undefined;
    readonly since: Date;
  }>;
  /** One for each destination that has unconfirmed entries. `lagMs` is the age of the oldest. */
  readonly outbox: ReadonlyArray<{
    readonly destination: string;
    readonly pending: number;
    readonly blocked: number;
    /** Set where the counts stopped at their bound. */
    readonly atLeast?: boolean | undefined;
    readonly lagMs: number;
    /** Set where its pending entries need a person, since no live worker relays them. */
    readonly unrelayed?: true | undefined;
  }>;
}

/** Why a message that waits for a worker needs a person all the same. */
export const ATTENTION_CAUSES = ['unserved', 'overdue'] as const;

/** The reason of a custody row that is `overdue` from the start. */
export const REFUSED_REASON = 'The database refuses a statement that it needs.';

export const INCIDENT_CAUSES = ['lost-commits', 'contradiction', 'late-write', 'no-message'] as const;

/** Something that needs a person, and is neither a message in custody nor an outbox entry. */
export interface Incident {
  /** Give it to `dismiss`. */
  readonly id: string;
  readonly cause: 'lost-commits' | 'contradiction' | 'late-write' | 'no-message';
  readonly reason: string;
  readonly since: Date;
  /** For `lost-commits`, what was committed between `since` and this may be gone. */
  readonly until: Date | undefined;
  readonly operation:
    | { readonly workflow: string; readonly key: string; readonly tenant: string | undefined }
    | undefined;
}

export interface WorkflowStatus {
  readonly workflow: string;
  /** A state that no operation has is left out. `conflicting` counts the payloads that nobody has decided on. */
  readonly counts: Readonly<Partial<Record<OperationState, number>>>;
  /** How many of those in `terminal-failure` are compensated, and need nobody. Absent for none. */
  readonly compensated?: number | undefined;
  /** Set where the counts are only of the ledger's newest operations, and its oldest open ones. */
  readonly atLeast?: boolean | undefined;
  /** The oldest operation that has neither succeeded nor failed for good. */
  readonly oldestOpen: OperationSummary | undefined;
}

/** One line of a list. `inspect` has the rest. */
export interface OperationSummary {
  /** Give it as `after` for the next page. */
  readonly cursor: string;
  readonly workflow: string;
  readonly key: string;
  readonly tenant: string | undefined;
  readonly state: Exclude<OperationState, 'conflicting'>;
  /** Set where it failed for good, and its `onFailure` has handled that. */
  readonly compensated?: true | undefined;
  readonly attempts: number;
  readonly reason: string | undefined;
  /** When its first message arrived. */
  readonly since: Date;
}

export interface OperationFilter {
  readonly workflow?: string | undefined;
  readonly tenant?: string | undefined;
  readonly keyPrefix?: string | undefined;
  /** `conflicting` picks the operations that have an undecided conflict. */
  readonly state?: OperationState | undefined;
  /** Whether it failed for good, and its `onFailure` has handled that. */
  readonly compensated?: boolean | undefined;
}

/** Picks messages in custody. One that has no operation matches every workflow of its consumer, and no key or owner. */
export interface CustodyFilter {
  readonly custodyId?: string | undefined;
  /** Up to 1,000, instead. */
  readonly custodyIds?: readonly string[] | undefined;
  readonly consumer?: string | undefined;
  readonly workflow?: string | undefined;
  readonly key?: string | undefined;
  readonly tenant?: string | undefined;
  readonly owner?: string | undefined;
  /** Why it is held, or as in `status`, why it needs a person though it waits for a worker. */
  readonly cause?: CustodyCause | 'unserved' | 'overdue' | undefined;
  readonly olderThan?: Duration | undefined;
  /** Whether no worker will take it up again, as things are. */
  readonly needsPerson?: boolean | undefined;
  /** The id of a group from `failures`. */
  readonly group?: string | undefined;
  /** Text that its reason contains, in any case. */
  readonly error?: string | undefined;
  /** Dead letters that last failed at this time or later. A duration counts back from now. */
  readonly failedSince?: Date | Duration | undefined;
  readonly failedBefore?: Date | Duration | undefined;
}

export interface Page {
  /** The cursor or the id of the last item of the page before. */
  readonly after?: string | undefined;
  /** Default: 100. */
  readonly limit?: number | undefined;
}

type Listed = { readonly cursor?: string | undefined; readonly custodyId?: string; readonly id?: string };

/** What to give as `after` for the page that follows this item. */
export function pageAfter(item: Listed): string {
  return String(item.cursor ?? item.custodyId ?? item.id);
}

/** What a worker says of itself. */
export interface WorkerReport {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly consumers: ReadonlyArray<{
    readonly name: string;
    readonly workflows: readonly string[];
    readonly scope: StoredScope;
    readonly state: ConsumerState;
    readonly reason: string | undefined;
    /** As of this report. `null` where the source has no current figure, and absent where it never has one. */
    readonly lag?: MeasuredLag | null | undefined;
    /** @internal How long it has been stalled, or has met refused statements. Absent while neither is so. */
    readonly stuckForMs?: number | undefined;
    /** @internal */
    readonly serves?: readonly Served[] | undefined;
  }>;
  /** The outbox's destinations that it publishes to. */
  readonly relays: readonly string[];
}

/** The operations that one handler can take up. */
export interface Served {
  readonly workflow: string;
  /** Its one tenant, the empty string for none, or `true` for any. */
  readonly tenant: string | true;
  /** Of the fingerprint. */
  readonly versions: readonly number[];
  readonly external: boolean;
}

export type ConsumerState = 'consuming' | 'paused' | 'breaker-open' | 'isolating' | 'failing' | 'stalled';

export interface WorkerStatus extends WorkerReport {
  readonly startedAt: Date;
  readonly seenAt: Date;
}

/** A consumer, or every consumer that runs a workflow. */
export type PauseTarget = { readonly workflow: string } | { readonly consumer: string };

export interface Pause {
  readonly kind: 'workflow' | 'consumer';
  readonly name: string;
  readonly by: string;
  readonly reason: string;
  readonly since: Date;
  /** Whoever has paused it too since then. One `resume` ends the pause for all. */
  readonly also?: ReadonlyArray<Pick<Pause, 'by' | 'reason' | 'since'>> | undefined;
}
