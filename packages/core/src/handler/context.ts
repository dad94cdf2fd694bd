import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { CallRef } from '../ports/ledger/intervention.ts';
import type { Outbox } from '../ports/ledger/outbox.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { HandlerLogger } from '../ports/logger.ts';
import type { Confirmed, NotApplied } from './answers.ts';

/** A durable effect. */
export interface EffectResult {
  /** The provider's id, the output's reference, or else the name of the commit. */
  readonly id: string;
  /** What `confirmed` was given, as JSON gives it back. Absent if there was none, or it could not be stored. */
  readonly data?: unknown;
}

/** What every attempt is given. */
export interface HandlerContext {
  /** Fires when the attempt must stop. No commit starts after that, but there is a moment left to checkpoint. */
  readonly signal: AbortSignal;
  /**
   * Says that work is advancing. A checkpoint (JSON, up to 64 KiB) is given to the next attempt. It is stored outside
   * `tx` and survives a rollback, so it must not stand for writes made through `tx`.
   */
  progress(checkpoint?: unknown): void;
  /** The last checkpoint that an earlier attempt stored. */
  readonly checkpoint: unknown;
  /** Rises with every reservation of this operation. Pass it to stores that can refuse an older writer. */
  readonly fence: number;
  /** 1 for the first attempt. */
  readonly attemptNumber: number;
  /** The worker's logger, with this operation's fields. */
  readonly log: HandlerLogger;
  readonly delivery: DeliveryInfo;
  /** The effect of each earlier handler of the list, by its workflow. It is read from the ledger. */
  readonly results: Readonly<Record<string, EffectResult>>;
}

/** What commits with a handler's transaction. */
export interface InTransaction<Tx = Transaction> {
  readonly tx: Tx;
  readonly outbox: Outbox;
  /** Like `ledger.complete`, but the answer commits with this transaction or not at all. */
  complete(call: CallRef, answer: Confirmed | NotApplied): Promise<void>;
}

/** What an attempt is given when its effect is one transaction. */
export type TransactionalContext<Tx = Transaction> = HandlerContext & InTransaction<Tx>;
