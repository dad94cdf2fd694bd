import type { Attributes } from '@opentelemetry/api';
import type { CodecConfig } from '../decode/codec.ts';
import { type Content, grownSize } from '../decode/content.ts';
import { deliveryInfo, sizeOf } from '../decode/delivery-info.ts';
import type { Unwrapped } from '../decode/envelopes/envelope.ts';
import { type EnvelopeName, unwrap } from '../decode/envelopes/unwrap.ts';
import { type Dialect, PLAIN } from '../decode/json/dialect.ts';
import { Refusal } from '../decode/refusal.ts';
import type { Services } from '../ledger/services.ts';
import type { Traced } from '../observe/tracing.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { Arrival } from '../ports/ledger/arrival.ts';
import type { ClaimedRow, CustodyCause } from '../ports/ledger/custody.ts';
import type { BoundOperation, EffectReceipt, Identity, OperationSnapshot } from '../ports/ledger/operation.ts';
import { storable } from '../privacy/text.ts';
import { Redactor } from './redactor.ts';

/** What all the deliveries of one feed have in common. */
export interface Origin {
  readonly consumer: string;
  readonly via: Arrival['via'];
  /** The hash under which the ledger knows the feed's scope label. */
  readonly scopeHash: string;
  /** Whether the consumer's broker counts every delivery of a message. */
  readonly countsDeliveries: boolean;
  readonly envelopes: readonly EnvelopeName[];
  readonly codec: CodecConfig;
  readonly attributes: Attributes;
  /** Every handler's `redact`. */
  readonly redact: (reason: string) => string;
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
  readonly declared: Unwrapped['declared'];
  readonly arrival: Arrival;
  /** Whether its broker is known never to have delivered the message before. */
  readonly isFirst: boolean;
  readonly receivedAt: number;
  readonly bytes: number;
  readonly traced: Traced | undefined;
  /** The latest write of its arrival under an operation. Once that has ended, `operations` has its result. */
  admission: Promise<unknown> | undefined;
  readonly #redact: Origin['redact'];
  readonly #dialect: Dialect;
  #redactor: Redactor | undefined;
  #operations: AdmittedOperation[] = [];
  #bound: readonly BoundOperation[];
  #calledIn: readonly string[] = [];
  #receipts: readonly EffectReceipt[] = [];
  #leaseEndsAt: number | undefined;
  #extensions = 0;
  #follower: InFlight | undefined;
  #lost = false;
  #cancelled = false;
  #mustReturn = false;
  #onLost: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #giveBack: (() => void) | undefined;

  constructor(
    delivery: Delivery,
    row: ClaimedRow | undefined,
    { consumer, via, scopeHash, countsDeliveries, envelopes, codec, attributes, redact }: Origin,
    { runtime, tracing }: Pick<Services, 'runtime' | 'tracing'>,
  ) {
    this.delivery = delivery;
    this.row = row;
    this.isFirst = countsDeliveries && delivery.receiveCount === 1;
    this.#bound = row?.bound ?? [];
    this.#redact = redact;
    this.#dialect = codec.dialect ?? PLAIN;
    this.receivedAt = runtime.now();
    const outside = deliveryInfo(delivery);
    const { content, info, declared } = unwrap(envelopes, delivery.body, outside, this.#dialect);
    this.content = content;
    this.declared = declared;
    this.info = info;
    this.bytes = sizeOf(delivery);
    if (content !== delivery.body) this.bytes += grownSize(delivery.body, PLAIN, delivery.headers);
    if (!(content instanceof Refusal)) this.bytes += grownSize(content, this.#dialect, info.rawHeaders);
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

  /** Of the handlers that it has passed, in their order. */
  get receipts(): readonly EffectReceipt[] {
    return this.#receipts;
  }

  /** The operations that its message had been to before this delivery. */
  get bound(): readonly BoundOperation[] {
    return this.#bound;
  }

  /** Every operation that its message is known to have been to, but one. */
  operationsBeside(operationId: string | undefined): string[] {
    const all = new Set([...this.#bound, ...this.#operations].map((operation) => operation.operationId));
    return [...all].filter((id) => id !== operationId);
  }

  /** Made on first use: most messages never need a reason. */
  get redactor(): Redactor {
    this.#redactor ??= new Redactor(this, this.#dialect, this.#redact);
    return this.#redactor;
  }

  /** When the broker's lease ends, by the runtime's clock. Absent where it lasts as long as a connection. */
  get leaseEndsAt(): number | undefined {
    return this.#leaseEndsAt;
  }

  /** An earlier message of its key is back at the broker, so this one must follow it there, and not go into custody. */
  get mustReturn(): boolean {
    return this.#mustReturn;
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

  /** The unfinished operation that needs the message, if this delivery has not come to it. */
  get unreached(): BoundOperation | undefined {
    return this.#bound.find(({ finished, operationId }) => !finished && !this.isAdmittedTo(operationId));
  }

  noteReceipt(receipt: EffectReceipt): void {
    this.#receipts = [...this.#receipts, receipt];
  }

  hasCalledIn(workflow: string): boolean {
    return this.#calledIn.includes(workflow);
  }

  noteCall(workflow: string): void {
    this.#calledIn = [...this.#calledIn, workflow];
  }

  bind(operations: readonly BoundOperation[]): void {
    this.#bound = operations;
  }

  /** For when the ledger may no longer have what this delivery has seen in it. */
  forgetAdmissions(): void {
    this.#operations = [];
    this.#receipts = [];
  }

  /** Each call after the first counts as an extension. */
  noteLease(endsAt: number): void {
    if (this.#leaseEndsAt !== undefined) this.#extensions++;
    this.#leaseEndsAt = endsAt;
  }

  /** Names the next message of its ordering key in this worker, which is cancelled if this one must come again. */
  setFollower(follower: InFlight | undefined): void {
    this.#follower = follower;
  }

  /** Replaces the one listener for the loss of the broker's lease. */
  onLost(listener: (() => void) | undefined): void {
    this.#onLost = listener;
  }

  /** Notes how to give back the slot and the memory that it has for now, which `letGo` does once. */
  hold(giveBack: () => void): void {
    this.#giveBack = giveBack;
  }

  /** Called early for a delivery that is stuck on a shard, so that others can have what it holds. */
  letGo(): void {
    const giveBack = this.#giveBack;
    this.#giveBack = undefined;
    giveBack?.();
  }

  cancel(): void {
    this.#cancelled = true;
    this.#wake?.();
  }

  cancelFollowers(): void {
    for (let next = this.#follower; next; next = next.#follower) {
      next.#mustReturn = true;
      next.cancel();
    }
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
