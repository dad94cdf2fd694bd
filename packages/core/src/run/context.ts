import { logFields, type Operation } from '../delivery/operation.ts';
import type { HandlerContext } from '../handler/context.ts';
import type { AttemptLease } from '../lease/attempt-lease.ts';
import { withFields } from '../observe/logging.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';
import type { HandlerLogger, Logger } from '../ports/logger.ts';

const MAX_CHECKPOINT_BYTES = 64 * 1024;

interface Source extends Pick<HandlerContext, 'results'> {
  readonly operation: Operation;
  readonly snapshot: OperationSnapshot;
  readonly lease: AttemptLease;
}

/** The costly parts are made on first use. They are own properties all the same, so that a spread keeps them. */
class Context implements HandlerContext {
  static readonly #lazy: PropertyDescriptorMap = {
    signal: {
      enumerable: true,
      get(this: Context): AbortSignal {
        return this.#lease.signal;
      },
    },
    log: {
      enumerable: true,
      get(this: Context): HandlerLogger {
        const { fence, attemptNumber } = this;
        return withFields(this.#log, { ...logFields(this.#operation), fence, attemptNumber });
      },
    },
  };

  declare readonly signal: AbortSignal;
  declare readonly log: HandlerLogger;
  readonly delivery: DeliveryInfo;
  readonly fence: number;
  readonly attemptNumber: number;
  readonly checkpoint: unknown;
  readonly results: HandlerContext['results'];
  readonly #operation: Operation;
  readonly #lease: AttemptLease;
  readonly #log: Logger;

  constructor({ operation, snapshot, lease, results }: Source, log: Logger) {
    this.results = results;
    this.#operation = operation;
    this.#lease = lease;
    this.#log = log;
    this.delivery = operation.inFlight.info;
    this.fence = snapshot.fence;
    this.attemptNumber = snapshot.attempts;
    this.checkpoint = snapshot.checkpoint === undefined ? undefined : JSON.parse(snapshot.checkpoint);
    Object.defineProperties(this, Context.#lazy);
  }

  readonly progress = (checkpoint?: unknown): void => {
    if (checkpoint !== undefined) this.#lease.checkpoint = checkpointText(checkpoint);
    this.#lease.advance();
  };
}

/** The context of one attempt, with whatever its kind of handler adds. */
export function handlerContext<Extra extends object>(
  source: Source,
  log: Logger,
  extra: Extra,
): HandlerContext & Extra {
  return Object.assign(new Context(source, log), extra);
}

function checkpointText(checkpoint: unknown): string {
  const text: string | undefined = JSON.stringify(checkpoint);
  if (text === undefined) throw new TypeError('progress() takes a checkpoint that can be written as JSON.');
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_CHECKPOINT_BYTES) {
    throw new RangeError(
      `A checkpoint of ${bytes} bytes is above the limit of 64 KiB. Store it elsewhere and pass a reference.`,
    );
  }
  return text;
}
