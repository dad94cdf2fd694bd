/** One header as the broker carried it. Names may repeat. */
export type Header = readonly [name: string, value: string | Uint8Array];

/** What a producer sent, exactly. */
export interface Message {
  /** `null` is a record with no body, such as a tombstone. An empty body is zero bytes. */
  readonly body: Uint8Array | null;
  readonly headers: readonly Header[];
  /** Messages that share it are handled one after another. Whether they arrive in order is for the scope to say. */
  readonly orderingKey?: string | undefined;
}

/** One arrival of a message. The core hands this same object back to `extend` and `settle`. */
export interface Delivery extends Message {
  /** The broker's id for the message, the same on every redelivery. Absent where the message has none. */
  readonly id?: string | undefined;
  /** The names of those headers that a redelivery may change, add or lack, such as a signature that is made afresh. */
  readonly varyingHeaders?: readonly string[] | undefined;
  /** What the last release's adapter read of this message, where that differs: custody may hold it in that form. */
  readonly formerly?: Pick<Message, 'headers' | 'orderingKey'> | undefined;
  /** 1 on the first delivery. Absent where the broker does not count. */
  readonly receiveCount?: number | undefined;
  readonly enqueuedAt?: Date | undefined;
  /**
   * Fires when the broker has taken the delivery back. Deliveries that are lost together may share one signal. It must
   * fire before `receive` returns another copy of the message.
   */
  readonly lost?: AbortSignal | undefined;
}
