import type { Confirmation, OwnedTransaction } from '../ports/ledger/transaction.ts';
import type { Attempt, Stake } from '../run/attempt.ts';
import { isInterruption } from '../run/ending.ts';

const IDLE: Stake = { rollBack: async () => {}, keepAlive: () => {}, interrupted: false };

/** One try at committing the work of several attempts together. It lasts only while every one of their leases does. */
export class GroupTransaction {
  readonly transaction: OwnedTransaction;
  readonly #attempts: readonly Attempt[];
  readonly #cut = new AbortController();

  constructor(attempts: readonly [Attempt, ...Attempt[]]) {
    const [{ lease, pipeline, operation }] = attempts;
    this.#attempts = attempts;
    this.transaction = pipeline.books.store.begin({
      reservation: lease.reservation,
      leaseMs: lease.policy.durationMs,
      isolationLevel: operation.handler.policy.isolationLevel,
      onProgress: () => this.advance(),
      onQueued: (queued) => this.#setQueued(queued),
    });
  }

  /** Fires when one of the leases has ended. */
  get signal(): AbortSignal {
    return this.#cut.signal;
  }

  /**
   * Whether it failed in a way that a smaller group could not mend: the database failed, or the work ran out of time.
   */
  get spoiled(): boolean {
    return this.transaction.interrupted || (this.signal.aborted && !isInterruption(this.signal.reason));
  }

  advance(): void {
    for (const { lease } of this.#attempts) lease.advance();
  }

  /** Resolves once what `work` wrote and confirmed is durable. Rejects at once when `signal` fires, and rolls back. */
  async commit(work: () => Promise<Confirmation[]>): Promise<Confirmation[]> {
    const { transaction, signal } = this;
    this.#join();
    try {
      const confirmations = await new Promise<Confirmation[]>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        work().then(resolve, reject);
      });
      signal.throwIfAborted();
      // From here on, a rollback for one member's sake would leave the outcome unknown for all.
      for (const attempt of this.#attempts) attempt.stake = undefined;
      await transaction.commit(confirmations);
      return confirmations;
    } catch (error) {
      await transaction.rollBack();
      throw error;
    } finally {
      this.#leave();
    }
  }

  #join(): void {
    const attempts = this.#attempts;
    const rollBack = (): Promise<void> => {
      const rolledBack = this.transaction.rollBack();
      this.#cut.abort(attempts.find(({ lease }) => lease.ended)?.lease.ended);
      return rolledBack;
    };
    // All of them beat at about the same moment, and one sign of life is enough.
    const first: Stake = { ...IDLE, rollBack, keepAlive: () => this.transaction.keepAlive() };
    const other: Stake = { ...IDLE, rollBack };
    for (const [index, attempt] of attempts.entries()) {
      attempt.stake = index === 0 ? first : other;
      attempt.inCompany ||= attempts.length > 1;
    }
    this.#setQueued(false);
  }

  /** An attempt that is rejected reads from its stake whether the fault lay elsewhere. */
  #leave(): void {
    const stake: Stake = { ...IDLE, interrupted: this.spoiled };
    for (const attempt of this.#attempts) attempt.stake = stake;
    this.#setQueued(true);
  }

  #setQueued(queued: boolean): void {
    for (const { lease } of this.#attempts) lease.setQueued(queued);
  }
}
