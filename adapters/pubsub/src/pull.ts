import type { protos } from '@google-cloud/pubsub';
import type { Subscriber } from './connection.ts';

export type Received = protos.google.pubsub.v1.IReceivedMessage;

/** One of Pub/Sub's two ways to hand out messages. */
export interface Pull {
  /** Up to `limit` messages in Pub/Sub's order, or none after a wait. Rejects with a `Failure`. */
  take(limit: number, signal: AbortSignal): Promise<Received[]>;
  /** Hands back what it has received and nobody took. */
  close(): Promise<void>;
}

/** The most that one reply holds. */
export const PULL_LIMIT = 1_000;
/** Pub/Sub's limit on the size of one answer to a pull. */
export const PULL_BYTES: number = 10 * 1024 * 1024;

/** Short, because a graceful stop waits for it. */
const PULL_DEADLINE_MS = 2_000;

/** A pull that has begun is never cancelled: the server would go on with it, and hide what it finds for a lease. */
export function unaryPull(subscriber: Subscriber, subscription: string): Pull {
  return {
    take: (limit: number): Promise<Received[]> =>
      subscriber.call(
        PULL_DEADLINE_MS,
        async (client, options) => {
          const [reply] = await client.pull({ subscription, maxMessages: Math.min(limit, PULL_LIMIT) }, options);
          return reply.receivedMessages ?? [];
        },
        [],
      ),
    close: async (): Promise<void> => {},
  };
}
