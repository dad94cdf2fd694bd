import type { Duration } from '../duration.ts';
import type { CustodyCause } from './custody.ts';
import type { CustodyEntry } from './evidence.ts';
import type { BulkResult, Intervention } from './intervention.ts';
import type { CustodyFilter } from './overview.ts';

/**
 * The dead letters of one workflow and cause whose reasons differ only in ids, numbers and quoted values. An HTTP
 * status, and the name of a Postgres constraint, column or table, still tell two errors apart.
 */
export interface FailureGroup {
  /** Give it as a filter's `group`. It is the same on every ledger. */
  readonly id: string;
  /** Absent for messages that were refused before they had an operation. Those are grouped by `consumer`. */
  readonly workflow: string | undefined;
  readonly consumer: string | undefined;
  readonly cause: CustodyCause;
  /** Of the one that failed last. */
  readonly reason: string;
  readonly count: number;
  readonly firstAt: Date;
  readonly lastAt: Date;
}

export const TREND_SPANS = 24;

export interface Failures {
  readonly at: Date;
  /** The largest first. */
  readonly groups: ReadonlyArray<
    FailureGroup & {
      /** How many of them failed in each of 24 equal spans. The last span ends at `at`. */
      readonly trend: readonly number[];
      /** Set where only the newest were counted. Its times and its trend are then of those. */
      readonly atLeast?: boolean | undefined;
    }
  >;
  /** Set where some dead letters were not read, so that a group may be missing. */
  readonly atLeast?: boolean | undefined;
}

export interface FailuresOptions {
  /** What a trend covers. Default: 24 hours. */
  readonly trendOver?: Duration | undefined;
  /** Reads every dead letter that matches. */
  readonly exact?: boolean | undefined;
}

/** A redrive or a discard of many messages. */
export interface BulkPlan {
  readonly action: 'redrive' | 'discard';
  readonly separately?: boolean | undefined;
  readonly alreadyDone?: boolean | undefined;
}

/** Why a bulk action leaves out a message that its filter matches or names. */
export type LeftOut =
  | 'gone'
  | 'due'
  | 'running'
  | 'conflict'
  | 'not-a-conflict'
  | 'retention-gap'
  | 'not-a-gap'
  | 'abandoned'
  | 'open-effect';

export const PREVIEWED_MESSAGES = 20;

/** What a bulk action would touch. */
export interface Preview {
  /** Give it as `preview`, with the same filter, to act on these messages and no other. */
  readonly token: string;
  readonly at: Date;
  readonly matched: number;
  /** Those messages by their group, the largest first. */
  readonly groups: readonly FailureGroup[];
  /** The oldest twenty of them. */
  readonly messages: readonly CustodyEntry[];
  readonly leftOut: ReadonlyArray<{ readonly why: LeftOut; readonly count: number }>;
  /** Set where it stopped at its `limit`. The rest need another preview. */
  readonly limited?: boolean | undefined;
}

export interface Previewed {
  /**
   * The `token` of a preview. A message that has arrived, failed again or changed since then is left alone. A token
   * starts one action: given again, it matches nothing.
   */
  readonly preview?: string | undefined;
}

/** How far the action that a preview started has come. */
export interface BulkProgress extends BulkResult, Intervention {
  readonly at: Date;
  /** One that is `stopped` has failed, or has not been heard from for a minute. */
  readonly state: 'running' | 'finished' | 'stopped';
}

export interface FailureActions {
  /** The dead letters that match, by workflow and error. On a large ledger a count stops early, and is marked `atLeast`. */
  failures(filter?: CustodyFilter, options?: FailuresOptions): Promise<Failures>;
  /** What `redriveAll` or `discardAll` would do with this filter, or with the oldest `limit` that match it. Only reads. */
  preview(filter: CustodyFilter, plan: BulkPlan & { readonly limit?: number | undefined }): Promise<Preview>;
}
