import { Bell } from '../time/bell.ts';
import type { Held } from './held.ts';

export interface RoomLimits {
  readonly concurrency: number;
  readonly messages: number;
  readonly bytes: number;
}

/**
 * Counts what a consumer holds, and says how much more fits. It keeps one message ready for each that can run. Those
 * that only wait (behind their key, for a retry, for another owner) count against the buffer alone, so that they do
 * not starve other keys.
 */
export class Room {
  readonly held: Set<Held> = new Set();
  /** Rings when more may fit. */
  readonly bell: Bell = new Bell();
  readonly limits: RoomLimits;
  /** Set while it is to take nothing more. */
  #shut = false;
  #runnable = 0;
  #bytes = 0;
  /** It starts high, so that the first receive does not take a flood of large messages. */
  #typicalBytes = 256 * 1024;

  constructor(limits: RoomLimits) {
    this.limits = limits;
  }

  /** Whether every slot has work, and more is ready behind it. */
  get stocked(): boolean {
    return this.#runnable > this.limits.concurrency;
  }

  get freeBytes(): number {
    return Math.max(0, this.limits.bytes - this.#bytes);
  }

  get free(): number {
    if (this.#shut) return 0;
    // Sizes are known only after receipt, so the bytes that are left are counted in messages like the recent ones.
    const byBytes = Math.ceil(this.freeBytes / Math.max(1, this.#typicalBytes));
    return Math.min(2 * this.limits.concurrency - this.#runnable, this.limits.messages - this.held.size, byBytes);
  }

  setShut(shut: boolean): void {
    this.#shut = shut;
    this.bell.ring();
  }

  enter(held: Held): void {
    this.held.add(held);
    this.#bytes += held.bytes;
    this.#typicalBytes = Math.max(held.bytes, this.#typicalBytes * 0.75);
    this.#runnable++;
  }

  /** One of the messages needs no handler slot for now. */
  rest(): void {
    this.#runnable--;
    this.bell.ring();
  }

  resume(): void {
    this.#runnable++;
  }

  /** Only a message that is resting can leave. */
  leave(held: Held): void {
    this.held.delete(held);
    this.#bytes -= held.bytes;
    this.bell.ring();
  }

  async emptied(): Promise<void> {
    while (this.held.size > 0) await this.bell.next();
  }
}
