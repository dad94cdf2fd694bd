import type { StoredScope } from '../broker/scope.ts';
import type { SettlementRecord } from './arrival.ts';
import type { Contract } from './contract.ts';
import type { CustodyCause } from './custody.ts';
import type { FailureCause, Fingerprint, OperationState } from './operation.ts';
import type { PublicationEvidence } from './outbox.ts';

/** All that the ledger can prove about one operation. It holds no message body. */
export interface Evidence {
  readonly workflow: string;
  readonly key: string;
  readonly tenant: string | undefined;
  /** Set on a sharded ledger. */
  readonly shard?: string | undefined;
  readonly state: Exclude<OperationState, 'conflicting'>;
  readonly fingerprint: Fingerprint;
  /** The version that its first message declared, where the handler has `accepts`. */
  readonly messageVersion: string | undefined;
  /** The contract of the latest reservation. */
  readonly contract: { readonly hash: string; readonly terms: Contract };
  readonly fence: number;
  readonly attempts: number;
  /** The latest reservation. `owner` is its token while it lasts. */
  readonly lease: {
    readonly owner: string | undefined;
    readonly startedAt: Date;
    readonly expiresAt: Date;
    readonly extensions: number;
  };
  /** Set once the effect is durable. `id` is the provider's, the output's reference, or else names the commit;
   * `skipped` is why the handler chose to write nothing. */
  readonly effect:
    | {
        readonly id: string;
        readonly at: Date;
        readonly skipped: string | undefined;
        readonly skipsRest?: true | undefined;
      }
    | undefined;
  /**
   * Set once it has failed for good with an `onFailure` to run. `at` is when that committed. With `handled`, which is
   * its reason, the operation is compensated. A redrive leaves only `at`.
   */
  readonly onFailure?:
    | { readonly cause: FailureCause | undefined; readonly at: Date | undefined; readonly handled: string | undefined }
    | undefined;
  /** Why the latest attempt failed. */
  readonly reason: string | undefined;
  readonly retryAt: Date | undefined;
  /** Oldest first, as are the lists below. */
  readonly deliveries: readonly DeliveryEvidence[];
  readonly conflicts: readonly ConflictEvidence[];
  /** Its outside calls. */
  readonly calls: readonly CallEvidence[];
  /**
   * Set while its outcome is unknown or cannot be recorded, and workers have done what they can: since when `owner` has
   * had to decide.
   */
  readonly review: { readonly since: Date; readonly owner: string | undefined } | undefined;
  /** What it added to the outbox. */
  readonly publications: readonly PublicationEvidence[];
  /** What should not have happened, or should not have been needed. */
  readonly anomalies: readonly Anomaly[];
  /** Every change of the operation's state, from its first reservation on. */
  readonly history: readonly Transition[];
  /** Its messages that are in custody now. */
  readonly custody: readonly CustodyEntry[];
  /** The evidence is kept at least until then. */
  readonly retainedUntil: Date;
}

export interface DeliveryEvidence {
  readonly id: string;
  readonly consumer: string;
  readonly via: 'broker' | 'custody';
  readonly messageId: string | undefined;
  readonly receiveCount: number | undefined;
  readonly receivedAt: Date;
  readonly scope: StoredScope;
  /** The broker's lease as its worker last knew it. It is recorded with the settlement. */
  readonly lease?: { readonly startedAt: Date; readonly deadline: Date | undefined } | undefined;
  /** Absent while the delivery is held, and for good if its worker died. `attemptedAt` is when it was first sent. */
  readonly settlement:
    | (Omit<SettlementRecord, 'operationId' | 'arrivalId'> & {
        readonly at: Date;
        readonly attemptedAt?: Date | undefined;
      })
    | undefined;
}

/** A different payload that arrived under the operation's key. It was not run. */
export interface ConflictEvidence {
  readonly state: 'conflicting';
  readonly fingerprint: Fingerprint;
  readonly messageId: string | undefined;
  readonly at: Date;
}

/** One intent to call a provider, and what became of it. */
export interface CallEvidence {
  /** Below 1 where the call's own record was among commits that the ledger lost. */
  readonly fence: number;
  /** Set where no call is known, but one may have been made while commits were lost. */
  readonly presumed?: true | undefined;
  /** The contract under which it was made. Absent for a call that format version 4 stored. */
  readonly contract?: { readonly hash: string; readonly terms: Contract } | undefined;
  readonly providerKey: string;
  readonly at: Date;
  /** By then its worker was told to give the call up. */
  readonly deadline: Date;
  /** Set where the provider took it under this id, and was to give its result by `until`. */
  readonly pending?: { readonly id: string; readonly until: Date } | undefined;
  /** Absent while the outcome is unknown. `late` means that the owner had been fenced when it learned this. */
  readonly answer:
    | {
        readonly result: 'confirmed' | 'not-applied';
        readonly from: 'attempt' | 'lookup' | 'completion' | 'person';
        readonly effectId: string | undefined;
        /** Why the provider refused it. */
        readonly reason?: string | undefined;
        readonly newKey?: true | undefined;
        /** Why the data that came with it was not kept. Data itself is given only to handlers. */
        readonly dataDropped?: string | undefined;
        readonly late: boolean;
        readonly at: Date;
      }
    | undefined;
}

export interface Anomaly {
  readonly kind: 'redelivery-after-ack' | 'contradiction' | 'late-write';
  /** Whether the scope label allows it, as it does a redelivery after an ack that was only accepted. */
  readonly withinScope: boolean;
  readonly reason: string;
  readonly at: Date;
}

export interface Transition {
  readonly kind:
    | 'reserved'
    | 'lease-expired'
    | 'failed'
    | 'interrupted'
    | 'inconclusive'
    | 'pending'
    | 'deferred'
    | 'review'
    | 'failing'
    | 'compensated'
    | 'terminal'
    | 'redriven'
    | 'resolved'
    | 'discarded'
    | 'moved'
    | 'returned'
    | 'rebuilt'
    | 'replaced'
    | 'confirmed';
  readonly at: Date;
  readonly fence: number;
  readonly reason: string | undefined;
  /** The person who intervened. */
  readonly by: string | undefined;
  /** Set where a corrected payload has replaced the one that failed. */
  readonly fingerprints?: { readonly before: Fingerprint; readonly after: Fingerprint } | undefined;
}

/** A message that the ledger holds. */
export interface CustodyEntry {
  readonly custodyId: string;
  /** Set on a sharded ledger. Give it as `after` for the next page. */
  readonly cursor?: string | undefined;
  readonly consumer: string;
  readonly messageId: string | undefined;
  readonly operation:
    | { readonly workflow: string; readonly key: string; readonly tenant: string | undefined }
    | undefined;
  /** Who looks after it, as its handler's `owner` says. */
  readonly owner: string | undefined;
  readonly cause: CustodyCause;
  readonly reason: string;
  readonly bytes: number;
  readonly storedAt: Date;
  /** When it last became a dead letter, if it is one. */
  readonly failedAt?: Date | undefined;
  /** Absent for a dead letter, which waits for a person. */
  readonly dueAt: Date | undefined;
  /** Set where it waits for a worker in vain: no live worker's code serves it, or it has been due for too long. */
  readonly attention?: 'unserved' | 'overdue' | undefined;
  /** Set while an outside effect of it exists or may exist, and is not recorded. It cannot be discarded until then. */
  readonly hasOpenEffect?: true | undefined;
  /** Its latest redrive. A dead letter that has one has failed again since. */
  readonly redriven?: { readonly by: string; readonly at: Date } | undefined;
}
