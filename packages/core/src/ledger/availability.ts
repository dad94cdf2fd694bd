import { setMaxListeners } from 'node:events';
import { hasCode, QuittanceError, RefusedStatement } from '../errors.ts';
import type { Events } from '../observe/events.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import { reasonOf } from '../privacy/reason.ts';
import { halves } from '../time/batcher.ts';
import { backoff, sleep } from '../time/waiting.ts';

const REMINDER_MS = 30_000;
/** The longest wait before a refused statement is tried again. */
export const REFUSAL_RETRY_MS = 2_000;

/** Whether a ledger answers. */
export type Outages = Pick<Availability, 'down' | 'downForMs' | 'reason' | 'onRecovery'>;

/**
 * Repeats ledger calls until they succeed, and knows the ledger as down for as long as one goes unanswered. A refusal
 * is an answer: it may concern one message only, so it is reported and holds up no other.
 */
export class Availability {
  readonly #runtime: Runtime;
  readonly #log: Logger;
  readonly #events: Events;
  readonly #closing = new AbortController();
  readonly #shard: { readonly shard?: string };
  readonly #onOutage: Array<() => void> = [];
  readonly #onRecovery: Array<() => void> = [];
  #failingCalls = 0;
  #downSince = 0;
  #reason = '';
  #reportedAt = Number.NEGATIVE_INFINITY;
  #refusal: { readonly reason: string; readonly at: number; readonly reportedAt: number } | undefined;

  constructor(runtime: Runtime, log: Logger, events: Events, shard?: string) {
    this.#shard = shard === undefined ? {} : { shard };
    this.#events = events;
    this.#runtime = runtime;
    this.#log = log;
    setMaxListeners(0, this.#closing.signal);
  }

  get down(): boolean {
    return this.#failingCalls > 0;
  }

  /** Why it is down or refuses a statement, while it does. */
  get reason(): string | undefined {
    return this.down ? this.#reason : this.refusal;
  }

  /** Why it refuses a statement, while it does. */
  get refusal(): string | undefined {
    const refusal = this.#refusal;
    return refusal && this.#runtime.now() - refusal.at < 2 * REFUSAL_RETRY_MS ? refusal.reason : undefined;
  }

  get downForMs(): number {
    return this.down ? this.#runtime.now() - this.#downSince : 0;
  }

  onOutage(listener: () => void): void {
    this.#onOutage.push(listener);
  }

  onRecovery(listener: () => void): void {
    this.#onRecovery.push(listener);
  }

  /** Rejects only after `close`, or when the ledger answers that the operation is gone. */
  async persist<T>(call: () => Promise<T>): Promise<T> {
    for (let refusals = 1; ; refusals++) {
      const answer = await this.#answerTo(call);
      if (!(answer instanceof RefusedStatement)) return answer;
      await sleep(this.#runtime, backoff(this.#runtime, refusals, 50, REFUSAL_RETRY_MS), this.#closing.signal);
    }
  }

  /** As `persist`, except that it rejects with a refusal. */
  async persistUnlessRefused<T>(call: () => Promise<T>): Promise<T> {
    const answer = await this.#answerTo(call);
    if (answer instanceof RefusedStatement) throw answer;
    return answer;
  }

  /** As `persist`, except that a refused list is halved, and an item that is refused by itself gets that as its result. */
  persistEach<Item, Result>(
    items: Item[],
    call: (items: Item[]) => Promise<Result[]>,
  ): Promise<(Result | RefusedStatement)[]> {
    return halving(items, (some) => this.#answerTo(() => call(some)));
  }

  /** As `persistEach`, except that it waits for no outage, and rejects. */
  tryEach<Item, Result>(
    items: Item[],
    call: (items: Item[]) => Promise<Result[]>,
  ): Promise<(Result | RefusedStatement)[]> {
    return halving(items, (some) => this.tryOnce(() => call(some)));
  }

  /** Repeats nothing. A refusal is the result, and any other failure rejects. One that will not pass by itself is reported. */
  tryOnce<T>(call: () => Promise<T>): Promise<T | RefusedStatement> {
    return call().catch((error: unknown) => {
      if (hasCode(error, 'LEDGER_MISCONFIGURED')) this.#reportRefusal(error);
      if (error instanceof RefusedStatement) return error;
      throw error;
    });
  }

  close(): void {
    this.#closing.abort();
  }

  async #answerTo<T>(call: () => Promise<T>): Promise<T | RefusedStatement> {
    let failures = 0;
    while (!this.#closing.signal.aborted) {
      try {
        const result = await call();
        if (failures > 0) this.#recovered();
        return result;
      } catch (error) {
        if (error instanceof RefusedStatement || hasCode(error, 'FENCED')) {
          if (failures > 0) this.#recovered();
          if (!(error instanceof RefusedStatement)) throw error;
          this.#reportRefusal(error);
          return error;
        }
        this.#reason = reasonOf(error);
        if (failures++ === 0 && this.#failingCalls++ === 0) {
          this.#downSince = this.#runtime.now();
          this.#events.emit('ledger-down', { reason: this.#reason, ...this.#shard });
          for (const listener of this.#onOutage) listener();
        }
        this.#report();
        await sleep(this.#runtime, backoff(this.#runtime, failures, 50, 2_000), this.#closing.signal);
      }
    }
    throw new QuittanceError('STOPPING', 'The worker stopped before the ledger could be written.');
  }

  #reportRefusal(error: unknown): void {
    const at = this.#runtime.now();
    const reason = reasonOf(error);
    const { reportedAt = Number.NEGATIVE_INFINITY } = this.#refusal ?? {};
    const isDue = at - reportedAt >= REMINDER_MS;
    if (isDue) this.#log.error({ reason }, 'the database refuses a statement of the ledger; what needs it waits');
    this.#refusal = { reason, at, reportedAt: isDue ? at : reportedAt };
  }

  #report(): void {
    if (this.#runtime.now() - this.#reportedAt < REMINDER_MS) return;
    this.#reportedAt = this.#runtime.now();
    const message = this.#shard.shard
      ? "a shard is unavailable; its tenants' messages wait"
      : 'the ledger is unavailable; intake is paused';
    this.#log.error({ reason: this.#reason }, message);
  }

  #recovered(): void {
    if (--this.#failingCalls > 0) return;
    this.#reportedAt = Number.NEGATIVE_INFINITY;
    const downMs = Math.round(this.#runtime.now() - this.#downSince);
    this.#log.info({ downMs }, this.#shard.shard ? 'the shard is back' : 'the ledger is back');
    this.#events.emit('ledger-up', { downMs, ...this.#shard });
    for (const listener of this.#onRecovery) listener();
  }
}

async function halving<Item, Result>(
  items: Item[],
  ask: (items: Item[]) => Promise<Result[] | RefusedStatement>,
): Promise<(Result | RefusedStatement)[]> {
  const answer = await ask(items);
  if (!(answer instanceof RefusedStatement)) return answer;
  if (items.length === 1) return [answer];
  const [first, second] = halves(items);
  return [...(await halving(first, ask)), ...(await halving(second, ask))];
}
