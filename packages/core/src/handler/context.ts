import type { Header } from '../ports/broker/delivery.ts';
import type { HandlerLogger } from '../ports/logger.ts';

/** What a handler may know of the delivery that brought its message. */
export interface DeliveryInfo {
  /** The message's id, or its envelope's, the same on a redelivery and after custody. Empty where there is none. */
  readonly id: string;
  /** Each header as text. Of a repeated name, the last. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** The headers as the broker carried them, binary and repeated ones included, and then its envelope's. */
  readonly rawHeaders: readonly Header[];
  readonly orderingKey: string | undefined;
  readonly receiveCount: number | undefined;
  readonly enqueuedAt: Date | undefined;
  /** The time that its envelope gives, which is the same in every copy. */
  readonly occurredAt: Date | undefined;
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
}
