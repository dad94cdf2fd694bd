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

/** What the ledger knows of an operation's outside calls. Times are by its clock, as of the read. */
export interface Calls {
  /**
   * Whether a call has no result and the effect is not known. While its owner is alive, that may be the call in flight.
   */
  readonly inDoubt: boolean;
  /** The provider's id for the effect, once a call, a lookup or a person has given one. */
  readonly effectId: string | undefined;
  /** The key that the provider was first sent. Every later call sends it too, whatever the operation is named by then. */
  readonly providerKey: string;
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
  /** Whether its effect is committed. */
  readonly finished: boolean;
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
  /** Set once its effect is committed. */
  readonly receipt: EffectReceipt | undefined;
}

/** The ledger's word that an operation's effect is committed. */
export type EffectReceipt = Receipt<{
  readonly operation: Identity;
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
