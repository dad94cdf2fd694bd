import type { protos } from '@google-cloud/pubsub';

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

/** Pub/Sub routes a call by these. Its client adds them only to the calls that it wraps. */
export function routingHeaders(subscription: string): Record<string, string> {
  return { 'x-goog-request-params': `subscription=${encodeURIComponent(subscription)}` };
}
