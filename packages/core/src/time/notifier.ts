import type { Runtime } from '../ports/runtime.ts';
import { unlessAborted } from './waiting.ts';

/** Wakes those who wait for something to change. They look again for themselves. */
export class Notifier {
  #next: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  next(): Promise<void> {
    this.#next ??= new Promise((resolve) => {
      this.#wake = resolve;
    });
    return this.#next;
  }

  /** Resolves at the next change, when `signal` fires, or after `ms`, which wakes the others too. */
  async nextWithin(runtime: Runtime, ms: number, signal?: AbortSignal): Promise<void> {
    const cancel = runtime.after(ms, () => this.notify());
    await (signal ? unlessAborted(signal, this.next()).catch(() => {}) : this.next());
    cancel();
  }

  notify(): void {
    this.#wake?.();
    this.#next = this.#wake = undefined;
  }
}
