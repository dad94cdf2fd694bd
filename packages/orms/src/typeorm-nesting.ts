import { AsyncLocalStorage } from 'node:async_hooks';
import { QuittanceError } from '@quittance/core';

interface Nested {
  hasOthersWork: boolean;
  /** How many transactions are open within it, its own included. */
  depth: number;
}

const enclosing = new AsyncLocalStorage<readonly Nested[]>();

/**
 * One handler's nested transactions. Code that was written for a pool may run one beside other work. On one connection
 * its rollback undoes that work too, and whoever did the work is not told.
 */
export class Nesting {
  readonly #open = new Set<Nested>();
  /** The transactions that were begun by hand, on a query runner. No function marks which statements are theirs. */
  #byHand = { open: 0, hasOthersWork: false };
  #undidOthers = false;

  async run<Result>(transaction: () => Promise<Result>): Promise<Result> {
    const nested = { hasOthersWork: false, depth: 0 };
    this.#open.add(nested);
    try {
      return await enclosing.run([...(enclosing.getStore() ?? []), nested], transaction);
    } catch (error) {
      this.#undidOthers ||= nested.hasOthersWork;
      throw error;
    } finally {
      this.#open.delete(nested);
    }
  }

  noteStatement(): void {
    for (const nested of this.#open) nested.hasOthersWork ||= !enclosing.getStore()?.includes(nested);
  }

  /** Some code has asked for a query runner of its own. */
  noteBorrow(): void {
    this.#byHand.hasOthersWork ||= this.#byHand.open > 0;
  }

  noteStart(): void {
    const nested = enclosing.getStore()?.at(-1);
    if (nested && nested.depth++ === 0) return;
    this.noteBorrow();
    this.#byHand.open += 1;
  }

  noteEnd(how: 'commit' | 'rollback'): void {
    const nested = enclosing.getStore()?.at(-1);
    if (nested && --nested.depth <= 0) return;
    this.#undidOthers ||= how === 'rollback' && this.#byHand.hasOthersWork;
    if (--this.#byHand.open <= 0) this.#byHand = { open: 0, hasOthersWork: false };
  }

  throwIfOthersUndone(): void {
    if (!this.#undidOthers) return;
    throw new QuittanceError(
      'TRANSACTION_CONTROL',
      'A TypeORM transaction rolled back while the handler was sending other statements, and may have undone them. ' +
        'Nothing is committed. Await each transaction before doing anything else.',
    );
  }
}
