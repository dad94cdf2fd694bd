import type { ActionFilter, ActionRecord } from './activity.ts';
import type { Resolution } from './calls.ts';
import type { Coverage } from './coverage.ts';
import type { CustodyEntry, Evidence } from './evidence.ts';
import type { FailureActions, Previewed } from './failures.ts';
import type { Bulk, BulkResult, CallRef, Intervention, OperationRef } from './intervention.ts';
import type { KeyActions } from './keys.ts';
import type { OutboxActions } from './outbox.ts';
import type {
  CustodyFilter,
  Incident,
  OperationFilter,
  OperationSummary,
  Page,
  PauseTarget,
  Status,
} from './overview.ts';
import type { SearchOptions, SearchResult } from './search.ts';
import type { LedgerStore } from './store.ts';

export interface Redrive extends Intervention {
  /** Runs a conflicting payload as an operation of its own, whose key ends in `#` and a hash of the body. */
  readonly separately?: boolean | undefined;
  /** Answers a retention gap: that step ran before, so it is recorded as done and the message goes on. */
  readonly alreadyDone?: boolean | undefined;
  /** Reopens one operation although its `onFailure` has compensated it. That is not undone, and does not run again. */
  readonly compensated?: boolean | undefined;
}

/** A consumer's custody, or the operations of a workflow. The empty string stands for no tenant. */
export interface MoveName {
  readonly consumer?: string | undefined;
  readonly workflow?: string | undefined;
  readonly tenant?: string | undefined;
  readonly key?: string | undefined;
}

export interface Move extends Intervention, Bulk {
  /** Moves finished operations too, so that a copy of their messages is still known under the new name. */
  readonly finished?: boolean | undefined;
  /** Moves an unfinished operation even if its new name has a trace of pruned, imported or erased work. It may then run twice. */
  readonly allowRepeats?: boolean | undefined;
}

export interface Dismissal extends Intervention {
  /** For `lost-commits`: suspects no more messages, since the copy was complete or none of that time is left. */
  readonly nothingLost?: boolean | undefined;
}

export interface LossDeclaration extends Intervention {
  /** When the copy was taken, or earlier. */
  readonly since: Date;
  /** On a sharded ledger, the shard that has lost them. Default: every shard. */
  readonly shard?: string | undefined;
}

export type Verdict = Resolution &
  Intervention & {
    /** When the provider was asked. The verdict is refused if a call has been made since. */
    readonly asOf?: Date | undefined;
  };

/** Where the evidence is kept. Make one with `postgresLedger` or `pgliteLedger`. */
export interface Ledger extends OutboxActions, KeyActions, FailureActions {
  /**
   * Adds what this release needs to the schema, while workers of the last one go on. Safe to call from many processes
   * at once. `finalize` also takes the step that ends rollback, and rejects while such a worker is alive.
   */
  migrate(options?: { readonly finalize?: boolean | undefined }): Promise<void>;
  /** All that is known of one operation, or `undefined` if it was never seen. */
  inspect(operation: OperationRef): Promise<Evidence | undefined>;
  /**
   * Counts by state, what waits for a person or a broker, and the live workers. On a large ledger a count stops early,
   * and is marked `atLeast`. With `exact` it reads every row. Otherwise it reads the newest 50,000 operations and the
   * oldest 1,000 open ones, and 100,000 dead letters of each cause, messages of each unserved consumer and outbox
   * entries. It looks for other `unserved` and `overdue` messages among the 1,000 that each consumer comes to next.
   */
  status(options?: { readonly exact?: boolean | undefined }): Promise<Status>;
  /** Operations, the newest first. A list by a `state` that few have reads them all. */
  list(filter?: OperationFilter & Page): Promise<OperationSummary[]>;
  /**
   * Finds operations by a key, the start or the end of one, an effect's id, a provider key or a message id, in any case.
   * Finding nothing does not show that nothing was done. An id is matched in any case only in its ASCII letters.
   */
  search(text: string, options?: SearchOptions): Promise<SearchResult>;
  /** The messages in custody, the oldest first and without their bodies. */
  custody(filter?: CustodyFilter & Page): Promise<CustodyEntry[]>;
  /** What needs a person beside custody and the outbox, the oldest first. */
  incidents(filter?: { readonly cause?: Incident['cause'] | undefined } & Pick<Page, 'limit'>): Promise<Incident[]>;
  /**
   * Says that an incident has been dealt with, and resolves to whether there was one. An operation with no message
   * fails for good, unless an outside effect of it must be resolved first.
   */
  dismiss(incident: { readonly id: string }, decision: Dismissal): Promise<boolean>;
  /**
   * Says that what was committed from `since` until now may be gone, and resolves to the incident. An `external` handler
   * then presumes that each message from before now has made its call. If its workflow, tenant or fingerprint version
   * changed in the hour before that span or later, the call may have had another provider key, so it is never repeated:
   * only a `lookup` that finds it, or a person, settles it.
   */
  declareLoss(declaration: LossDeclaration): Promise<Incident>;
  /**
   * Gives open work the name that the deployed code has for it: one consumer's custody to another, or a workflow's
   * operations to another workflow, tenant or key. What is running, or whose new name is taken, is matched and stays.
   */
  move(from: MoveName, to: MoveName, decision: Move): Promise<BulkResult>;
  /** Every decision that people have made, the newest first. */
  actions(filter?: ActionFilter & Page): Promise<ActionRecord[]>;
  /**
   * Makes messages in custody due now: those that stopped at an operation, or the one with a custody id. An
   * operation that had failed for good gets a fresh set of attempts. One whose outcome is unknown is reconciled afresh,
   * so its call is made again only where the provider's window or a proven absence makes that safe. Resolves to how
   * many messages became due. Rejects with `COMPENSATED` for an operation that is, unless the decision says so too.
   */
  redrive(target: OperationRef | { readonly custodyId: string }, decision: Redrive): Promise<number>;
  /**
   * Gives a pending or unknown call its result, as `confirmed(id)` or `notApplied(reason)`. It may come early or twice,
   * and one that contradicts the record waits for a person. Rejects with `NOT_FOUND` if no such call was made.
   */
  complete(call: CallRef, answer: { readonly outcome: 'confirmed' | 'not-applied' }): Promise<void>;
  /**
   * Decides an operation whose outcome is unknown. After `happened`, a worker runs `record` and confirms it; after
   * `not-happened`, it calls the provider again; `abandoned` fails it for good, as it does one whose `record` cannot
   * succeed. Rejects with `NOT_INDETERMINATE` if there is nothing to decide, or a call is in flight. A call that was cut
   * off is in flight until its deadline, and a pending one for its `within`, as far as `not-happened` goes.
   */
  resolve(operation: OperationRef, decision: Verdict): Promise<void>;
  /**
   * Deletes a message from custody for good, and says whether it did. It spares one that a worker is running, and one
   * whose outside effect must be resolved first.
   */
  discard(target: { readonly custodyId: string }, intervention: Intervention): Promise<boolean>;
  /**
   * Redrives each dead letter that matches. Retention gaps match only when the filter names their cause or their id,
   * abandoned operations only by their key or id, and conflicts only with `separately`. It chooses its messages once
   * and commits 500 at a time, so one that is cut short keeps what it has done. So does `discardAll`.
   */
  redriveAll(filter: CustodyFilter, decision: Omit<Redrive, 'compensated'> & Bulk & Previewed): Promise<BulkResult>;
  /**
   * Discards each dead letter that matches, but none whose outside effect is unresolved. Retention gaps and
   * abandoned operations match as for `redriveAll`.
   */
  discardAll(filter: CustodyFilter, decision: Intervention & Bulk & Previewed): Promise<BulkResult>;
  /** Decides each unknown outcome that matches and waits for a person, and whose last call is past `olderThan`. */
  resolveAll(
    filter: CustodyFilter,
    decision: Exclude<Resolution, { outcome: 'happened' }> & Intervention & Bulk,
  ): Promise<BulkResult>;
  /** Removes finished evidence whose retention has passed, as workers do by themselves. Resolves to how much. */
  prune(options?: { readonly workflow?: string | undefined } & Partial<Intervention> & Bulk): Promise<number>;
  /**
   * Stops intake on every worker, which hears of it within five seconds, and finishes what it holds or has asked for.
   * Resolves to `false` if it was paused already, and still records who asked. Rejects with `NOT_FOUND` if no worker has
   * ever had that name.
   */
  pause(target: PauseTarget, intervention: Intervention): Promise<boolean>;
  /** Resolves to `false` if it was not paused. */
  resume(target: PauseTarget, intervention: Intervention): Promise<boolean>;
  /** Closes the connections that the ledger opened. A pool that you gave it stays open. */
  close(): Promise<void>;
  /** @internal How a worker reaches the ledger. */
  readonly '~store': LedgerStore;
  /**
   * @internal A sharded ledger's own lists reject while a shard is down. Those of this one pass over that shard, and do
   * not wait for it twice. Whoever shows them must also show what is missing.
   */
  '~withoutMissing'?(): Coverage<Ledger>;
}
