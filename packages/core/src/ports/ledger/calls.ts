import type { Delivery } from '../broker/delivery.ts';
import type { Reservation } from './operation.ts';

/** A message as one consumer has it. The ledger knows it again by its content. */
export interface ConsumedMessage {
  readonly consumer: string;
  readonly message: Omit<Delivery, 'lost'>;
}

export interface Intent extends ConsumedMessage {
  readonly providerKey: string;
  /** How long from now the call may be under way. */
  readonly deadlineMs: number;
  readonly windowMs: number | undefined;
  /** The hash of the contract under which the call is made. */
  readonly contract: string;
  /** The other operations that the message is known to have been to. */
  readonly otherOperations: readonly string[];
  /** The message's own time, and when it went into custody, where it has them. */
  readonly occurredAt: Date | undefined;
  readonly storedAt: Date | undefined;
  /** Whether the message is known to have made no call for the operation, whatever the ledger has lost. */
  readonly neverCalled?: boolean | undefined;
  /** Whether earlier code of the consumer would have derived another provider key for this message. */
  readonly hadOtherKey?: boolean | undefined;
}

/** Only `recorded` allows the call. */
export type IntentResult =
  | 'recorded'
  /** The reservation has ended, or the effect is known. */
  | 'fenced'
  /** The message may have been handled in commits that were lost. A call with no result is now on record for that. */
  | 'presumed'
  /** A worker that reads this message as another operation has made a call for it. */
  | 'called-elsewhere';

/** What was learned of an outside effect. */
export type CallResult =
  /** From `attempt`, it answers for that reservation's call alone. From `lookup`, for every call with no result. */
  | { readonly result: 'confirmed'; readonly from: 'attempt' | 'lookup'; readonly effectId: string }
  | { readonly result: 'not-applied'; readonly from: 'attempt' | 'lookup' };

export interface RecordedResult {
  /** `false` where the ledger has no such call. */
  readonly stored: boolean;
  /** Set where it contradicts what was on record. That is kept, and waits for a person. */
  readonly contradiction: string | undefined;
}

export interface CallStore {
  /** Commits the intent to call, unless the result says otherwise. */
  recordIntent(reservation: Reservation, intent: Intent): Promise<IntentResult>;
  /**
   * Adds a result. A lookup's absence is fenced. Any other is taken whenever it comes: from an owner that was fenced
   * it is late evidence.
   */
  recordResult(reservation: Reservation, result: CallResult): Promise<RecordedResult>;
  /** Puts an effect on record whose call the ledger has lost. */
  restore(
    operationId: string,
    call: { readonly providerKey: string; readonly contract: string; readonly effectId: string },
  ): Promise<RecordedResult>;
}

/** A person's verdict on an operation whose outcome is unknown. */
export type Resolution =
  | { readonly outcome: 'happened'; readonly effectId: string }
  | { readonly outcome: 'not-happened' }
  | { readonly outcome: 'abandoned' };
