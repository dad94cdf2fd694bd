import { deliveryInfo, sizeOf } from '../decode/delivery-info.ts';
import type { Content } from '../decode/envelopes/envelope.ts';
import { type EnvelopeName, unwrap } from '../decode/envelopes/unwrap.ts';
import type { Refusal } from '../decode/refusal.ts';
import { inflatedSize } from '../decode/text.ts';
import type { DeliveryInfo } from '../handler/context.ts';
import type { Traced } from '../observe/tracing.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { Arrival } from '../ports/ledger/store.ts';
import { storable } from '../privacy/text.ts';

/** A delivery in this worker's care, from its receipt to its settlement. */
export class Held {
  readonly delivery: Delivery;
  readonly info: DeliveryInfo;
  /** What is inside its envelopes, or why they cannot be opened. */
  readonly content: Content | Refusal;
  readonly arrival: Arrival;
  readonly receivedAt: number;
  readonly bytes: number;
  /** The operations under which this arrival is recorded. */
  readonly operationIds: string[] = [];
  /** How often the broker's lease was extended. */
  extensions = 0;
  traced: Traced | undefined;
  /** The next message of its ordering key in this worker. */
  follower: Held | undefined;
  /** Set by the attempt that is running, to hear that the delivery was lost. */
  onLost: (() => void) | undefined;
  #lost = false;
  #recalled = false;
  #wake: (() => void) | undefined;

  constructor(
    delivery: Delivery,
    receivedAt: number,
    arrival: Omit<Arrival, 'messageId' | 'receiveCount'>,
    envelopes: readonly EnvelopeName[],
  ) {
    this.delivery = delivery;
    const outside = deliveryInfo(delivery);
    const { content, info } = unwrap(envelopes, delivery.body, outside);
    this.content = content;
    this.info = info;
    this.receivedAt = receivedAt;
    this.bytes = sizeOf(delivery) + (inflatedSize(delivery.body) || inflatedSize(content));
    this.arrival = {
      id: arrival.id,
      consumer: arrival.consumer,
      via: arrival.via,
      scope: arrival.scope,
      messageId: outside.id === '' ? undefined : storable(outside.id),
      receiveCount: delivery.receiveCount,
    };
  }

  /** The broker has taken it back. */
  get lost(): boolean {
    return this.#lost;
  }

  /** It is to wait for nothing more, and go back to where it came from. */
  get recalled(): boolean {
    return this.#recalled;
  }

  recall(): void {
    this.#recalled = true;
    this.#wake?.();
  }

  recallFollowers(): void {
    for (let next = this.follower; next; next = next.follower) next.recall();
  }

  lose(): void {
    if (this.#lost) return;
    this.#lost = true;
    // This one comes again, so those behind it must not run now. A copy that arrives later starts the key afresh.
    this.recall();
    this.recallFollowers();
    this.onLost?.();
  }

  /** Waits for `start` to call back, and gives `undefined` if recalled first. `start` returns what cancels it. */
  wait<T>(start: (done: (value: T) => void) => () => void): Promise<T | undefined> {
    if (this.#recalled) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#wake = (): void => {
        this.#wake = undefined;
        cancel();
        resolve(undefined);
      };
      const cancel = start((value) => {
        this.#wake = undefined;
        resolve(value);
      });
    });
  }
}
