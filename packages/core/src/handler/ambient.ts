import { AsyncLocalStorage } from 'node:async_hooks';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { Middleware } from './middleware.ts';

// The package may be loaded twice, through `import` and `require`, and both copies must see the same transaction.
const STORAGE: unique symbol = Symbol.for('quittance.ambientTransaction');
const shared = globalThis as { [STORAGE]?: AsyncLocalStorage<unknown> };

/**
 * A middleware that lets all the code that a handler's function calls reach its `tx`, through `currentTransaction`. Wrap
 * each task of a queue that handlers share in `AsyncResource.bind`, or it may get the `tx` of another message.
 */
export function ambientTransaction(): Middleware {
  shared[STORAGE] ??= new AsyncLocalStorage();
  const storage = shared[STORAGE];
  return (call, next) => storage.run(call.context.tx, next);
}

/**
 * The `tx` of the handler's function that led here, under `ambientTransaction()`. It is `undefined` anywhere else, and
 * in a function that has no transaction, such as `attempt`. With a `driver`, give that library's type as `Tx`.
 */
export function currentTransaction<Tx = Transaction>(): Tx | undefined {
  return shared[STORAGE]?.getStore() as Tx | undefined;
}
