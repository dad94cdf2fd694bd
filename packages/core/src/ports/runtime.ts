import { randomUUID } from 'node:crypto';

/** The core's only source of time and chance, so that a simulation can drive the real code. */
export interface Runtime {
  /** Monotonic milliseconds. Never compared with another machine's clock. */
  now(): number;
  /** Calls back once, and returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
  /** Calls back once the work that is ready now has run. */
  soon(callback: () => void): void;
  /** At least 0 and below 1. */
  random(): number;
  uuid(): string;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemRuntime: Runtime = {
  now: () => performance.now(),
  after(ms: number, callback: () => void): () => void {
    const timer = setTimeout(callback, Math.min(ms, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
  soon: (callback) => void setImmediate(callback),
  random: () => Math.random(),
  // Node joins it from twenty pieces, which the garbage collector would carry around until something flattened them.
  uuid: () => randomUUID().toLowerCase(),
};
