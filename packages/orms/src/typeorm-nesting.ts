import { AsyncLocalStorage } from 'node:async_hooks';
import { QuittanceError } from '@quittance/core';

interface Nested {
  hasOthersWork: boolean;
}

const enclosing = new AsyncLocalStorage<readonly Nested[]>();

/**
 * One handler's nested transactions. Code that was written for a pool may run one beside other work. On one connection
 * its rollback undoes that work too, and whoever did the work is not told.
 */
export class Nesting {
  readonly #open = new Set<Nested>();
  #undidOthers = false;

  async run<Result>(transaction: () => Promise<Result>): Promise<Result> {
    const nested = { hasOthersWork: false };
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

  throwIfOthersUndone(): void {
    if (!this.#undidOthers) return;
    throw new QuittanceError(
      'TRANSACTION_CONTROL',
      'A TypeORM transaction rolled back while the handler was sending other statements, and may have undone them. ' +
        'Nothing is committed. Await each transaction before doing anything else.',
    );
  }
}
