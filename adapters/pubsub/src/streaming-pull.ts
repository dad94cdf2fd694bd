import { Notifier, type Runtime, systemRuntime } from '@quittance/core';
import { applyChange } from './ack-ids.ts';
import { CALL_DEADLINE_MS, type Subscriber } from './connection.ts';
import type { Failure } from './failure.ts';
import { releaseSeconds, toSeconds } from './leases.ts';
import { PULL_BYTES, type Pull, type Received } from './pull.ts';
import { Stream } from './stream.ts';

const WAIT_MS = 20_000;
const SHORTEST_STREAM_LEASE_SECONDS = 10;
/** Half of that, so that what is taken last is still certain to be ours. */
const SURPLUS_MS = 5_000;

interface StreamTerms {
  readonly leaseMs: number;
  readonly bufferBytes: number | undefined;
}

/**
 * Takes messages from a stream, whose flow control is set to the buffer's bytes and to the largest capacity that the core
 * has offered. Nobody renews what arrives beyond that, so it is handed back if it is not taken soon.
 */
export class StreamingPull implements Pull {
  readonly #subscriber: Subscriber;
  readonly #subscription: string;
  readonly #runtime: Runtime;
  readonly #leaseSeconds: number;
  readonly #bufferBytes: number | undefined;
  /** The same for every stream, so that ordering keys stay with this worker. */
  readonly #clientId: string;
  readonly #changes = new Notifier();
  #waiting: Array<{ readonly message: Received; readonly arrivedAt: number }> = [];
  #stream: Stream | undefined;
  /** Opening and handing back run one at a time, so that there is one stream at most and no key is overtaken. */
  #lastStep: Promise<unknown> = Promise.resolve();
  #capacity = 0;
  #failure: Failure | undefined;
  #cancelExpiry: (() => void) | undefined;
  #closed = false;

  constructor(subscriber: Subscriber, subscription: string, runtime: Runtime, { leaseMs, bufferBytes }: StreamTerms) {
    this.#bufferBytes = bufferBytes;
    this.#subscriber = subscriber;
    this.#subscription = subscription;
    this.#runtime = runtime;
    this.#leaseSeconds = toSeconds(leaseMs, SHORTEST_STREAM_LEASE_SECONDS);
    this.#clientId = runtime.uuid();
  }

  async take(limit: number, signal: AbortSignal): Promise<Received[]> {
    await this.#serially(() => this.#open(limit));
    if (this.#waiting.length === 0 && this.#stream && !this.#closed) {
      await this.#changes.nextWithin(systemRuntime, WAIT_MS, signal);
    }
    return this.#serially(async () => {
      if (this.#waiting.length === 0) this.#reportFailure();
      const taken = this.#waiting.splice(0, Math.min(limit, this.#fittingOnePull()));
      this.#watchOldest();
      return taken.map(({ message }) => message);
    });
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#changes.notify();
    return this.#serially(() => this.#handBack());
  }

  #fittingOnePull(): number {
    let bytes = 0;
    const over = this.#waiting.findIndex(({ message }) => {
      bytes += message.message?.data?.length ?? 0;
      return bytes > PULL_BYTES;
    });
    return over < 0 ? this.#waiting.length : Math.max(1, over);
  }

  #serially<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#lastStep.then(step);
    this.#lastStep = result.catch(() => {});
    return result;
  }

  async #open(capacity: number): Promise<void> {
    if (this.#closed || this.#waiting.length > 0) return;
    this.#reportFailure();
    // A stream's flow control cannot be changed.
    if (capacity > this.#capacity) await this.#stream?.finish();
    this.#capacity = Math.max(this.#capacity, capacity);
    if (this.#stream) return;
    const first = {
      subscription: this.#subscription,
      clientId: this.#clientId,
      streamAckDeadlineSeconds: this.#leaseSeconds,
      maxOutstandingMessages: this.#capacity,
      maxOutstandingBytes: this.#bufferBytes ?? null,
    };
    const stream = await this.#subscriber.call(
      CALL_DEADLINE_MS,
      async (client) => new Stream(client, first, (messages) => this.#arrive(messages)),
    );
    this.#stream = stream;
    void stream.ended.then((failure) => {
      this.#stream = undefined;
      this.#failure = failure;
      if (failure?.kind === 'unavailable') this.#subscriber.close();
      this.#changes.notify();
    });
  }

  #reportFailure(): void {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
  }

  #arrive(messages: readonly Received[]): void {
    if (messages.length === 0) return;
    const arrivedAt = this.#runtime.now();
    for (const message of messages) this.#waiting.push({ message, arrivedAt });
    this.#watchOldest();
    this.#changes.notify();
  }

  #watchOldest(): void {
    this.#cancelExpiry?.();
    const oldest = this.#waiting[0];
    if (!oldest || this.#closed) return;
    const leftMs = oldest.arrivedAt + SURPLUS_MS - this.#runtime.now();
    this.#cancelExpiry = this.#runtime.after(leftMs, () => void this.#serially(() => this.#handBack()));
  }

  /** The stream ends first, or it would bring them straight back. If the nack fails, their leases run out. */
  async #handBack(): Promise<void> {
    await this.#stream?.finish();
    this.#cancelExpiry?.();
    const surplus = this.#waiting.splice(0).map(({ message }) => message);
    const ordered = surplus.some(({ message }) => message?.orderingKey);
    const ackIds = surplus.map(({ ackId }) => ackId ?? '');
    const request = { subscription: this.#subscription, ackIds, change: releaseSeconds(0, ordered) };
    await applyChange(this.#subscriber, request, performance.now() + CALL_DEADLINE_MS);
  }
}
