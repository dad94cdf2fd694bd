import type { Attributes } from '@opentelemetry/api';
import { deliveryInfo, sizeOf } from '../decode/delivery-info.ts';
import type { Content } from '../decode/envelopes/envelope.ts';
import { type EnvelopeName, unwrap } from '../decode/envelopes/unwrap.ts';
import type { Refusal } from '../decode/refusal.ts';
import { inflatedSize } from '../decode/text.ts';
import type { Services } from '../ledger/services.ts';
import type { Traced } from '../observe/tracing.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { ClaimedRow, CustodyCause } from '../ports/ledger/custody.ts';
import type { Identity, OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Arrival } from '../ports/ledger/store.ts';
import { storable } from '../privacy/text.ts';

/** What all the deliveries of one feed have in common. */
export interface Origin {
  readonly consumer: string;
  readonly via: Arrival['via'];
  /** The hash under which the ledger knows the feed's scope label. */
  readonly scopeHash: string;
  readonly envelopes: readonly EnvelopeName[];
  readonly attributes: Attributes;
}

/** An operation under which a delivery's arrival is recorded. */
export type AdmittedOperation = Pick<OperationSnapshot, 'operationId' | 'identity'>;

/** A delivery in this worker, from its receipt to its settlement. */
export class InFlight {
  readonly delivery: Delivery;
  /** The custody row that it came from. Absent for a delivery from the broker. */
  readonly row: ClaimedRow | undefined;
  readonly info: DeliveryInfo;
  /** What is inside its envelopes, or why they cannot be opened. */
  readonly content: Content | Refusal;
  readonly arrival: Arrival;
  readonly receivedAt: number;
  readonly bytes: number;
  readonly traced: Traced | undefined;
  readonly #operations: AdmittedOperation[] = [];
  #extensions = 0;
  #follower: InFlight | undefined;
  #lost = false;
  #cancelled = false;
  #onLost: (() => void) | undefined;
  #wake: (() => void) | undefined;

  constructor(
    delivery: Delivery,
    row: ClaimedRow | undefined,
    { consumer, via, scopeHash, envelopes, attributes }: Origin,
    { runtime, tracing }: Pick<Services, 'runtime' | 'tracing'>,
  ) {
    this.delivery = delivery;
    this.row = row;
    this.receivedAt = runtime.now();
    const outside = deliveryInfo(delivery);
    const { content, info } = unwrap(envelopes, delivery.body, outside);
    this.content = content;
    this.info = info;
    this.bytes = sizeOf(delivery) + (inflatedSize(delivery.body) || inflatedSize(content));
    const messageId = outside.id === '' ? undefined : storable(outside.id);
    this.arrival = {
      id: runtime.uuid(),
      consumer,
      via,
      scope: scopeHash,
      messageId,
      receiveCount: delivery.receiveCount,
    };
    this.traced = tracing?.process(info.rawHeaders, {
      ...attributes,
      'messaging.message.id': messageId,
      'quittance.via': via,
    });
  }

  /** In the order of its handlers. */
  get operations(): readonly AdmittedOperation[] {
    return this.#operations;
  }

  /** How often the broker's lease was extended. */
  get extensions(): number {
    return this.#extensions;
  }

  /** The broker has taken it back. */
  get lost(): boolean {
    return this.#lost;
  }

  /** It is to wait for nothing more, and go back to where it came from. */
  get cancelled(): boolean {
    return this.#cancelled;
  }

  isAdmittedTo(operationId: string): boolean {
    return this.#operations.some((operation) => operation.operationId === operationId);
  }

  noteAdmission(operationId: string, identity: Identity): void {
    if (!this.isAdmittedTo(operationId)) this.#operations.push({ operationId, identity });
  }

  noteExtension(): void {
    this.#extensions++;
  }

  /** Names the next message of its ordering key in this worker, which is cancelled if this one must come again. */
  setFollower(follower: InFlight | undefined): void {
    this.#follower = follower;
  }

  /** Replaces the one listener for the loss of the broker's lease. */
  onLost(listener: (() => void) | undefined): void {
    this.#onLost = listener;
  }

  cancel(): void {
    this.#cancelled = true;
    this.#wake?.();
  }

  cancelFollowers(): void {
    for (let next = this.#follower; next; next = next.#follower) next.cancel();
  }

  lose(): void {
    if (this.#lost) return;
    this.#lost = true;
    // This one comes again, so those behind it must not run now. A copy that arrives later starts the key afresh.
    this.cancel();
    this.cancelFollowers();
    this.#onLost?.();
  }

  /** Waits for `start` to call back, and gives `undefined` if cancelled first. `start` returns what stops it. */
  wait<T>(start: (done: (value: T) => void) => () => void): Promise<T | undefined> {
    if (this.#cancelled) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#wake = (): void => {
        this.#wake = undefined;
        stop();
        resolve(undefined);
      };
      const stop = start((value) => {
        this.#wake = undefined;
        resolve(value);
      });
    });
  }

  /** For how long in a row it has waited in custody for this cause. */
  waitedMs(cause: CustodyCause): number {
    return this.row?.waited.cause === cause ? this.row.waited.ms : 0;
  }
}
