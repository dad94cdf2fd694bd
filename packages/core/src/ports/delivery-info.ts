import type { Header } from './broker/delivery.ts';

/** What a handler may know of the delivery that brought its message. */
export interface DeliveryInfo {
  /** The message's id, or its envelope's, the same on a redelivery and after custody. Empty where there is none. */
  readonly id: string;
  /** The broker's own id for it, which `id` hides when the message or its envelope carries another. */
  readonly brokerId?: string | undefined;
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
