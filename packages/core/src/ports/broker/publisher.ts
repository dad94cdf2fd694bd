import type { Message } from './delivery.ts';

/** What a publisher is given to send. */
export interface OutgoingMessage extends Message {
  /**
   * The same on every repeat of this send. It goes wherever the broker deduplicates or keeps a producer's id, and in
   * the header `quittance-id` unless the message has that already.
   */
  readonly id: string;
  /** The queue or topic, for a publisher that was not given one of its own. */
  readonly destination: string;
}

/** What the broker's answer to a send proves. */
export type PublishResult =
  /** The broker has taken responsibility for the message. */
  | { readonly status: 'confirmed'; readonly brokerId?: string | undefined }
  /** The broker does not have it. `permanent` means that it will never take this message as it is. */
  | { readonly status: 'refused'; readonly reason: string; readonly permanent: boolean }
  /** The broker may have it. */
  | { readonly status: 'unknown'; readonly reason: string };

/** Sends messages to a broker. It connects on first use, and again after a failure. */
export interface Publisher {
  /** One result per message, within 30 seconds. Messages of one ordering key reach the broker in the order given. */
  publish(messages: readonly OutgoingMessage[]): Promise<PublishResult[]>;
  /** Frees its connections. Idempotent. */
  close(): Promise<void>;
}
