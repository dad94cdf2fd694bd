import type { Receipt } from './receipt.ts';

/** What names an operation. `tenant` is the empty string for a handler that has none. */
export interface Identity {
  readonly tenant: string;
  readonly workflow: string;
  readonly key: string;
}

/** A workflow and tenant under which earlier code may have handled a key. */
export interface FormerName {
  readonly workflow: string;
  readonly tenant: { readonly fixed: string } | 'same' | 'any';
}

/** An operation that has a message's key under a former name, or was moved from its name. It is unfinished or may have its payload. */
export interface FormerOperation {
  readonly identity: Identity;
  /** It is open, or was abandoned with a call in doubt. No decision lets the message run beside it. */
  readonly unfinished: boolean;
}

/** Together they fit one entry of a Postgres index. */
export const MAX_IDENTITY_BYTES = { workflow: 128, tenant: 256, key: 2048 } as const;

export function isSameOperation(a: Identity, b: Identity): boolean {
  return a.key === b.key && a.workflow === b.workflow && a.tenant === b.tenant;
}

export interface Fingerprint {
  readonly version: number;
  /** SHA-256, in hex. */
  readonly hash: string;
}

export const OPERATION_STATES = [
  'received',
  'conflicting',
  'reserved',
  'pending-effect',
  'effect-indeterminate',
  'effect-confirmed',
  'ack-pending',
  'acknowledged',
  'terminal-failure',
] as const;

/** Where an operation stands. `conflicting` is the state of another payload's record beside it. */
export type OperationState = (typeof OPERATION_STATES)[number];

/** An answer's data as the ledger keeps it. `calls.readData` gives its value. */
export interface StoredData {
  readonly base64: string;
  readonly encrypted: boolean;
}

export interface StoredEffect {
  readonly id: string;
  readonly data?: StoredData | undefined;
}

/**
 * Why an operation failed for good: its handler threw, its provider refused, an attempt ran past its cap or stalled, its
 * leases kept expiring with no result, as when it kills its worker, or it was put off for longer than `retry.within`.
 */
export type FailureCause = 'error' | 'refusal' | 'cap' | 'crash' | 'deadline';

/** A provider's refusal of an operation's latest call. */
export interface CallRefusal {
  readonly reason: string;
  readonly final: boolean;
  /** What is left of the wait that the provider asked for. */
  readonly waitMs: number;
  readonly data: StoredData | undefined;
}

/** What the ledger knows of an operation's outside calls. Times are by its clock, as of the read. */
export interface Calls {
  /**
   * Whether a call has no result and the effect is not known. While its owner is alive, that may be the call in flight.
   */
  readonly inDoubt: boolean;
  /** The provider's id for the effect, once a call, a lookup or a person has given one. */
  readonly effectId: string | undefined;
  readonly data?: StoredData | undefined;
  /** The key that the provider was last sent. Later calls send it too, whatever the operation is named by then. */
  readonly providerKey: string;
  /** Whether every call with no result is one that a loss of commits made the ledger presume. */
  readonly onlyPresumed?: boolean | undefined;
  /** Whether an answer has asked for another key to follow that one. */
  readonly newKey?: boolean | undefined;
  /** Set while the provider has a call whose result is to come later. `leftMs` is negative once that is overdue. */
  readonly pending?: { readonly id: string; readonly leftMs: number } | undefined;
  /** Set while no call is open, until the operation has failed for good on it. */
  readonly refusal?: CallRefusal | undefined;
  /** Since the first intent, which is when the provider's window began. */
  readonly sinceFirstMs: number;
  /** The shortest window that any of its calls was made under. Absent if one had none. */
  readonly windowMs: number | undefined;
  /** The longest `absentAfter` that a call with no result was made under. Absent if one had none. */
  readonly absentAfterMs: number | undefined;
  /** Since the latest deadline of a call with no result. Negative before it. */
  readonly sinceDeadlineMs: number;
  /** Lookups that settled nothing, since the last call. */
  readonly lookups: number;
  /** Whether workers have done what they can, so that a person must decide. */
  readonly inReview: boolean;
}

/** Whether an outside effect exists or may exist, and is not yet recorded. */
export function hasOpenEffect({ calls, receipt }: OperationSnapshot): boolean {
  return receipt === undefined && calls !== undefined && (calls.inDoubt || calls.effectId !== undefined);
}

/** An operation that a message has been to before. The deployed code must come to it again, or leave the message be. */
export interface BoundOperation {
  readonly operationId: string;
  readonly identity: Identity;
  /** Null where it was imported, and so stands for any payload. */
  readonly fingerprint: Fingerprint | null;
  /** Whether its effect is committed, or its failure is compensated. */
  readonly finished: boolean;
  /** Whether it is compensated, or has skipped the rest of its list. */
  readonly endsList?: boolean | undefined;
  readonly hasOpenEffect: boolean;
  /** Whether it made a call, and none of the message's other operations came after it in a list. */
  readonly isLastCall: boolean;
}

/** What the ledger has committed about one operation: all that the decision table reads. */
export interface OperationSnapshot {
  /** Opaque. It is never given to another operation, not even after the ledger has lost commits. */
  readonly operationId: string;
  readonly identity: Identity;
  /** Who owns it and whether it is done. What is known of its outside calls is in `calls`. */
  readonly state: Exclude<OperationState, 'conflicting' | 'pending-effect' | 'effect-indeterminate'>;
  readonly fingerprint: Fingerprint;
  /** Rises with every reservation. */
  readonly fence: number;
  /** The owner's token while it is reserved. */
  readonly owner: string | undefined;
  /** By the ledger's clock, what is left of the reservation (extensions included) or of the retry delay; else 0. */
  readonly waitMs: number;
  /** Attempts spent since the last redrive, the reserved one included. */
  readonly attempts: number;
  /** Reservations given back with no attempt spent, for a cause that may lie in the message, since the last redrive. */
  readonly interruptions: number;
  /** Reservations that were taken over from a dead owner, since an attempt last failed or a person stepped in. */
  readonly crashes: number;
  /** Whether the latest reservation had its worker to itself. */
  readonly alone: boolean;
  /** The last checkpoint of an earlier reservation, as JSON text. */
  readonly checkpoint: string | undefined;
  /** Why the latest attempt failed. */
  readonly reason: string | undefined;
  /** Absent until an intent to make an outside call has been committed. */
  readonly calls: Calls | undefined;
  /** Set while it is being put off with no attempt spent: for how long so far, and whether its followers may pass. */
  readonly deferral?: { readonly sinceMs: number; readonly releasesKey: boolean } | undefined;
  /** Set once it has failed for good with an `onFailure` to run, and until a person reopens it. */
  readonly failure?:
    | {
        readonly cause: FailureCause;
        readonly reason: string;
        /** Those that were spent by then. */
        readonly attempts: number;
        /** Whether `onFailure` has committed. */
        readonly committed: boolean;
      }
    | undefined;
  /** Set where an earlier system made its effect, for a payload that the ledger never saw. */
  readonly imported?: true | undefined;
  /** Set where it has had its effect before, and runs again only to rebuild a projection. */
  readonly rebuild?: { readonly skipsRest: boolean } | undefined;
  /** Set once its effect is committed, or its failure is compensated. */
  readonly receipt: EffectReceipt | undefined;
}

/** The ledger's word that an operation's effect, or the compensation of its failure, is committed. */
export type EffectReceipt = Receipt<{
  readonly operation: Identity;
  /** Absent where it is compensated, or where only a person's word says that it ran. */
  readonly effect?: StoredEffect | undefined;
  /** Set where no later handler of its list may run. */
  readonly ending?: 'rest-skipped' | 'compensated' | undefined;
  /** Whether every outbox entry that it added is confirmed, one is not yet, or a person has given one up. */
  readonly publication: 'complete' | 'pending' | 'discarded';
  /** Whether the contract under which it was committed waits for publication. */
  readonly awaitsPublication: boolean;
  /** Set by a commit that found that the handler had written nothing, though it did not say so. */
  readonly wroteNothing?: boolean;
}>;

/** Whether a receipt is all that an ack needs, under the contract of its commit and under the asker's own. */
export function isComplete(receipt: EffectReceipt, awaitsPublication: boolean): boolean {
  return receipt.publication === 'complete' || !(receipt.awaitsPublication || awaitsPublication);
}

/** The right to write for an operation. Every write that carries it is refused once the operation has moved on. */
export interface Reservation {
  readonly operationId: string;
  readonly identity: Identity;
  readonly fence: number;
  readonly owner: string;
}
