import type { InFlight } from '../delivery/in-flight.ts';
import { Notifier } from '../time/notifier.ts';
import { DecodeBudget } from './decode-budget.ts';
import type { Lookahead } from './lookahead.ts';

export interface BufferLimits {
  readonly concurrency: number;
  readonly messages: number;
  readonly bytes: number;
}

/**
 * Counts what a consumer holds, and says how much more fits. It keeps one message ready for each that can run, or as
 * many as its lookahead asks for. Those that only wait (behind their key, for a retry, for another owner) count against
 * the buffer alone, so that they do not starve other keys.
 */
export class PrefetchBuffer {
  /** Notifies when more may fit. */
  readonly changes: Notifier = new Notifier();
  readonly limits: BufferLimits;
  readonly decoding: DecodeBudget;
  readonly lookahead: Lookahead;
  readonly #members = new Set<InFlight>();
  /** Set while it is to take nothing more. */
  #paused = false;
  #runnable = 0;
  #runnableBytes = 0;
  #bytes = 0;
  /** It starts high, so that the first receive does not take a flood of large messages. */
  #typicalBytes = 256 * 1024;

  constructor(limits: BufferLimits, lookahead: Lookahead) {
    this.limits = limits;
    this.lookahead = lookahead;
    this.decoding = new DecodeBudget(limits.bytes);
  }

  get size(): number {
    return this.#members.size;
  }

  get paused(): boolean {
    return this.#paused;
  }

  /** Whether every slot has work, and more is ready behind it. */
  get hasBacklog(): boolean {
    return this.#runnable > this.limits.concurrency;
  }

  /** Whether it has more ready than it would take if its handlers were slow. */
  get hasSurplus(): boolean {
    return this.#runnable > 2 * this.limits.concurrency;
  }

  /** How many messages it keeps ready beside those that run. */
  get ready(): number {
    return Math.max(this.limits.concurrency, this.lookahead.size);
  }

  get freeBytes(): number {
    return Math.max(0, this.limits.bytes - this.#bytes);
  }

  /** How many more bytes are worth taking: beside those that can be decoded together, as many again are kept ready. */
  get wantedBytes(): number {
    return Math.min(this.freeBytes, Math.max(0, 2 * this.decoding.bytes - this.#runnableBytes));
  }

  get free(): number {
    if (this.#paused) return 0;
    // Sizes are known only after receipt, so the bytes that are left are counted in messages like the recent ones.
    const byBytes = Math.ceil(this.wantedBytes / Math.max(1, this.#typicalBytes));
    const byPace = this.limits.concurrency + this.ready - this.#runnable;
    return Math.min(byPace, this.limits.messages - this.#members.size, byBytes);
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.changes.notify();
  }

  enter(inFlight: InFlight): void {
    this.#members.add(inFlight);
    this.#bytes += inFlight.bytes;
    this.#typicalBytes = Math.max(inFlight.bytes, this.#typicalBytes * 0.75);
    this.#markRunnable(inFlight);
  }

  /** One of the messages needs no handler slot for now. */
  markWaiting({ bytes }: InFlight): void {
    this.#runnable--;
    this.#runnableBytes -= bytes;
    this.changes.notify();
  }

  /** Counts one of the messages as waiting until `wait` resolves. */
  async whileWaiting<T>(inFlight: InFlight, wait: Promise<T>): Promise<T> {
    this.markWaiting(inFlight);
    const result = await wait;
    this.#markRunnable(inFlight);
    return result;
  }

  some(matches: (inFlight: InFlight) => boolean): boolean {
    return [...this.#members].some(matches);
  }

  cancelAll(): void {
    for (const inFlight of this.#members) inFlight.cancel();
  }

  /** Only a message that is marked as waiting can leave. */
  leave(inFlight: InFlight): void {
    this.#members.delete(inFlight);
    this.#bytes -= inFlight.bytes;
    this.changes.notify();
  }

  async emptied(): Promise<void> {
    while (this.#members.size > 0) await this.changes.next();
  }

  #markRunnable({ bytes }: InFlight): void {
    this.#runnable++;
    this.#runnableBytes += bytes;
  }
}
