import type { Delivery } from '../broker/delivery.ts';
import type { Identity, Reservation, StoredData, StoredEffect } from './operation.ts';

/** A message as one consumer has it. The ledger knows it again by its content. */
export interface ConsumedMessage {
  readonly consumer: string;
  readonly message: Omit<Delivery, 'lost'>;
}

export interface Intent extends ConsumedMessage {
  readonly providerKey: string;
  /** Whether no earlier call was sent under that key, though there was one. */
  readonly isNewKey?: boolean | undefined;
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
  /** The reservation has ended, or an answer has come that rules this call out. */
  | 'fenced'
  /** The message may have been handled in commits that were lost. A call with no result is now on record for that. */
  | 'presumed'
  /** A worker that reads this message as another operation has made a call for it. */
  | 'called-elsewhere';

/** What a handler gave with an answer: its JSON text, or why that cannot be kept. */
export type Data = { readonly json: string } | { readonly dropped: string };

/** How a call ended. */
export type CallResult =
  | { readonly result: 'confirmed'; readonly effectId: string; readonly data?: Data | undefined }
  | {
      readonly result: 'not-applied';
      /** Set where the provider refused it. */
      readonly reason?: string | undefined;
      readonly final?: boolean | undefined;
      readonly retryAfterMs?: number | undefined;
      readonly newKey?: boolean | undefined;
      readonly data?: Data | undefined;
    };

/**
 * What an owner has learned of an outside effect. From `attempt`, it answers for that reservation's call alone. From
 * `lookup`, for every call with no result.
 */
export type Finding = { readonly from: 'attempt' | 'lookup' } & (
  | CallResult
  | { readonly result: 'pending'; readonly pendingId: string; readonly withinMs: number }
);

/** A result that comes from outside the operation's own handler, as by a webhook. */
export interface Completion {
  readonly identity: Identity;
  /** Set where it is about the calls under this key alone. */
  readonly providerKey: string | undefined;
  readonly result: CallResult;
}

export interface RecordedResult {
  /** What the ledger has for a confirmed effect, or would have stored. */
  readonly data?: StoredData | undefined;
  /** Why the result's data was left out. */
  readonly dataDropped?: string | undefined;
  /** `false` where the ledger has no such call. */
  readonly stored: boolean;
  /** Set where it contradicts what was on record. That is kept, and waits for a person. */
  readonly contradiction: string | undefined;
}

export interface CallStore {
  /** Commits the intent to call, unless the result says otherwise. */
  recordIntent(reservation: Reservation, intent: Intent): Promise<IntentResult>;
  /**
   * Adds a finding. A lookup's absence is fenced. Any other is taken whenever it comes: from an owner that was fenced
   * it is late evidence.
   */
  recordResult(reservation: Reservation, finding: Finding): Promise<RecordedResult>;
  /** Puts an effect on record whose call the ledger has lost. */
  restore(
    operationId: string,
    call: { readonly providerKey: string; readonly contract: string; readonly effect: StoredEffect },
  ): Promise<RecordedResult>;
  /** The JSON value of an answer's data. */
  readData(data: StoredData): Promise<unknown>;
}

/** A person's verdict on an operation whose outcome is unknown. */
export type Resolution =
  | { readonly outcome: 'happened'; readonly effectId: string }
  /** With `newKey`, the next call gets another provider key, for a provider that replays a stored error. */
  | { readonly outcome: 'not-happened'; readonly newKey?: boolean | undefined }
  | { readonly outcome: 'abandoned' };
