import type { EffectReceipt } from '../../ports/ledger/operation.ts';
import type { Confirmation, OwnedTransaction } from '../../ports/ledger/transaction.ts';
import type { Attempt, TransactionHandle } from '../attempt.ts';
import { isInterruption } from '../failure.ts';

/** One try at committing the work of several attempts together. It lasts only while every one of their leases does. */
export class GroupTransaction {
  readonly transaction: OwnedTransaction;
  readonly #attempts: readonly Attempt[];
  readonly #aborted = new AbortController();
  /** Whether the end of a member's lease can still roll it back. */
  #working = true;

  constructor(attempts: readonly [Attempt, ...Attempt[]]) {
    const [{ lease, parts, operation }] = attempts;
    this.#attempts = attempts;
    this.transaction = parts.ledger.store.begin({
      reservation: lease.reservation,
      leaseMs: lease.policy.durationMs,
      isolationLevel: operation.handler.policy.isolationLevel,
      onProgress: () => this.advance(),
      onLateWrite: (): void => {
        for (const attempt of attempts) attempt.reportLateWrite();
      },
      onQueued: (queued) => this.#setQueued(queued),
    });
  }

  /** Fires when one of the leases has ended. */
  get signal(): AbortSignal {
    return this.#aborted.signal;
  }

  /**
   * Whether it failed in a way that a smaller group could not mend: the database failed, or the work ran out of time.
   */
  get unsplittable(): boolean {
    return this.transaction.interrupted || (this.signal.aborted && !isInterruption(this.signal.reason));
  }

  advance(): void {
    for (const { lease } of this.#attempts) lease.advance();
  }

  /** Resolves once what `work` wrote and confirmed is durable. Rejects at once when `signal` fires, and rolls back. */
  async commit(work: () => Promise<Confirmation[]>): Promise<EffectReceipt[]> {
    const { transaction, signal } = this;
    this.#join();
    try {
      const confirmations = await new Promise<Confirmation[]>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        work().then(resolve, reject);
      });
      signal.throwIfAborted();
      // From here on, a rollback for one member's sake would leave the outcome unknown for all.
      this.#working = false;
      return await transaction.commit(confirmations);
    } catch (error) {
      await transaction.rollBack();
      throw error;
    } finally {
      this.#working = false;
      this.#setQueued(true);
    }
  }

  #join(): void {
    const attempts = this.#attempts;
    const rollBack = async (): Promise<void> => {
      if (!this.#working) return;
      const rolledBack = this.transaction.rollBack();
      this.#aborted.abort(attempts.find(({ lease }) => lease.ended)?.lease.ended);
      await rolledBack;
    };
    const isUnsplittable = (): boolean => this.unsplittable;
    const handleWith = (keepAlive: () => void): TransactionHandle => ({
      rollBack,
      keepAlive,
      get interrupted(): boolean {
        return isUnsplittable();
      },
    });
    // All of them beat at about the same moment, and one sign of life is enough.
    const first = handleWith(() => this.transaction.keepAlive());
    const other = handleWith(() => {});
    const operations = attempts.map(({ operation }) => operation);
    for (const [index, attempt] of attempts.entries()) attempt.joinBatch(index === 0 ? first : other, operations);
    this.#setQueued(false);
  }

  #setQueued(queued: boolean): void {
    for (const { lease } of this.#attempts) lease.setQueued(queued);
  }
}
