import type { Duration } from '../duration.ts';
import type { CustodyCause } from './custody.ts';
import type { OperationRef } from './intervention.ts';

export const ACTION_NAMES = [
  'redrive',
  'discard',
  'resolve',
  'edit',
  'replace',
  'dismiss',
  'pause',
  'resume',
  'move',
  'return',
  'declare-loss',
  'import',
  'erase',
  'prune',
  'rebuild',
  'finish-rebuild',
  'place',
  'retire',
] as const;

/** One decision of a person's, about one thing or many. */
export interface ActionRecord {
  readonly id: string;
  /** Set on a sharded ledger. Give it as `after` for the next page. */
  readonly cursor?: string | undefined;
  /** Set on a sharded ledger. Each shard records its own part of a decision. */
  readonly shard?: string | undefined;
  readonly at: Date;
  readonly action: (typeof ACTION_NAMES)[number];
  readonly by: string;
  readonly reason: string;
  /** The filter, the target or the decision that it was given. */
  readonly terms: Readonly<Record<string, unknown>>;
  /** How many things it changed. Absent while it runs, and for good if it was cut short. */
  readonly done: number | undefined;
  /** The one operation that it was about, by its present name. Absent once that has been pruned or erased. */
  readonly operation?: OperationRef | undefined;
  /** The first hundred messages in custody that it touched. */
  readonly messages?: ReadonlyArray<{
    readonly custodyId: string;
    readonly consumer: string;
    readonly messageId: string | undefined;
    readonly cause: CustodyCause;
    readonly operation?: OperationRef | undefined;
  }>;
}

/** Picks decisions. One about many things matches each thing that it touched. */
export interface ActionFilter {
  readonly id?: string | undefined;
  readonly action?: ActionRecord['action'] | undefined;
  /** A name, in any case. */
  readonly by?: string | undefined;
  /** A time, or a duration before now. */
  readonly since?: Date | Duration | undefined;
  /** Only those from before this. */
  readonly until?: Date | Duration | undefined;
  readonly workflow?: string | undefined;
  /** Without a `tenant`, it means the operation that has none. */
  readonly key?: string | undefined;
  readonly tenant?: string | undefined;
  readonly consumer?: string | undefined;
  readonly custodyId?: string | undefined;
  /** The id of an outbox entry. */
  readonly entry?: string | undefined;
  /** The id of an incident. */
  readonly incident?: string | undefined;
}
