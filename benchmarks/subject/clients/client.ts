import type { Order } from '../../orders.ts';
import type { Meter } from '../meter.ts';

/** Resolves once the message may be acknowledged. A rejection ends the process, and fails the benchmark. */
export type Handle = (order: Order) => Promise<void>;

/** Consumes with a broker's usual client. `options` are those of our own source for the same queue. */
export type Client<Options> = (options: Options, handle: (body: Buffer | string) => Promise<void>) => Promise<void>;

/** How many messages a client may hold. Ten for each connection, so that none waits for the broker. */
export const PREFETCH = 100;

export function metered(handle: Handle, meter: Meter): (body: Buffer | string) => Promise<void> {
  return async (body) => {
    const takenAt = meter.take();
    await handle(JSON.parse(body.toString()));
    meter.finish(takenAt);
  };
}
