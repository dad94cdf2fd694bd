import type { Runtime } from '../ports/runtime.ts';
import { Sweeper } from '../time/sweeper.ts';

/** A consumer keeps as many messages ready as it has lately started in this time. */
const SPAN_MS = 100;
/** Larger batches save little more, and what is held for longer costs the garbage collector more. */
const MOST = 256;
/** How long a message may wait here. It is well within the shortest lease, so nothing that waits needs a renewal. */
const PATIENCE_MS = 1_000;

/** A message that waits for a handler slot. */
export interface Waiter {
  /** Called at most once, when its operation is to be reserved ahead of the slot. */
  reserve(): void;
  /** Called if it has waited too long. It has left the lookahead by then. */
  giveUp(): void;
}

/**
 * Has the messages of quick handlers reserved before they have a slot, many at a time, so that they share a commit and
 * no slot waits for one. It does nothing for a consumer whose handlers are slow, where that commit costs little.
 */
export class Lookahead {
  readonly #runtime: Runtime;
  readonly #concurrency: number;
  readonly #patienceMs: number;
  readonly #sweeper: Sweeper<Waiter>;
  readonly #joinedAt = new Map<Waiter, number>();
  readonly #unreserved = new Set<Waiter>();
  #spanStart = Number.NEGATIVE_INFINITY;
  #startedInSpan = 0;
  #startedBefore = 0;
  #isScheduled = false;

  constructor(runtime: Runtime, concurrency: number, leaseMs: number) {
    this.#runtime = runtime;
    this.#concurrency = concurrency;
    this.#patienceMs = Math.min(PATIENCE_MS, leaseMs / 4);
    this.#sweeper = new Sweeper(runtime, this.#patienceMs / 4, (now) => this.#expire(now));
  }

  /** How many messages are worth having ready. It is 0 where the slots are slow, or so many that they fill a batch. */
  get size(): number {
    this.#advance();
    const started = Math.floor(Math.max(this.#startedBefore, this.#startedInSpan));
    return started > 2 * this.#concurrency && MOST > this.#concurrency ? Math.min(started, MOST) : 0;
  }

  /** A handler has started. */
  noteStart(): void {
    this.#advance();
    this.#startedInSpan++;
  }

  join(waiter: Waiter): void {
    this.#joinedAt.set(waiter, this.#runtime.now());
    this.#unreserved.add(waiter);
    this.#sweeper.add(waiter);
    this.#schedule();
  }

  leave(waiter: Waiter): void {
    this.#joinedAt.delete(waiter);
    this.#unreserved.delete(waiter);
    this.#sweeper.members.delete(waiter);
    this.#schedule();
  }

  close(): void {
    this.#sweeper.close();
  }

  #advance(): void {
    const sinceMs = this.#runtime.now() - this.#spanStart;
    if (sinceMs < SPAN_MS) return;
    this.#startedBefore = (this.#startedInSpan * SPAN_MS) / sinceMs;
    this.#startedInSpan = 0;
    this.#spanStart = this.#runtime.now();
  }

  /** The next batch leaves while half of the last is still to run. */
  #schedule(): void {
    const reserved = this.#joinedAt.size - this.#unreserved.size;
    if (this.#isScheduled || this.#unreserved.size === 0 || 2 * reserved >= this.size) return;
    this.#isScheduled = true;
    this.#runtime.soon(() => {
      this.#isScheduled = false;
      for (const waiter of this.#unreserved) waiter.reserve();
      this.#unreserved.clear();
    });
  }

  #expire(now: number): void {
    for (const [waiter, joinedAt] of this.#joinedAt) {
      if (now - joinedAt < this.#patienceMs) return;
      this.leave(waiter);
      waiter.giveUp();
    }
  }
}
