import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { HandlerLogger } from '../ports/logger.ts';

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
