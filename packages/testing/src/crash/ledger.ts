import type { Ledger, LedgerStore, OwnedTransaction, Transaction, TransactionOptions } from '@quittance/core';
import type { CallName, Ports } from './call-name.ts';
import { callsTo, LostCall, type SimulatedProcess } from './simulated-process.ts';

function transactionIn(host: SimulatedProcess, store: LedgerStore, options: TransactionOptions): OwnedTransaction {
  // Nothing goes out yet: a transaction takes its connection at the first statement.
  const transaction = store.begin({
    ...options,
    onProgress: () => host.enter(() => options.onProgress()),
    onQueued: (queued) => host.enter(() => options.onQueued(queued)),
  });
  // What the database does when the connection drops. A commit that is already on its way may still win.
  const forget = host.own(() => transaction.rollBack());
  let used = false;
  let countsUses = true;
  let cut = false;
  /** A statement and its reply are lost only with their connection. */
  function onConnection<T>(name: CallName, send: () => Promise<T>): Promise<T> {
    const reply = host.call(name, send);
    reply.catch((error) => {
      if (!(error instanceof LostCall)) return;
      cut = true;
      void transaction.rollBack();
    });
    return reply;
  }
  function committing<T>(commit: () => Promise<T>): Promise<T> {
    return onConnection('tx.commit', async () => {
      const result = await commit();
      forget();
      return result;
    });
  }
  const query = (...statement: Parameters<Transaction['query']>): Promise<unknown> => {
    used ||= countsUses;
    return onConnection('tx.query', () => transaction.tx.query(...statement));
  };
  return {
    tx: { query } as Transaction,
    get used(): boolean {
      return used;
    },
    get interrupted(): boolean {
      return cut || transaction.interrupted;
    },
    countUses(on): void {
      countsUses = on;
    },
    keepAlive: () => void host.call('tx.keepAlive', async () => transaction.keepAlive()),
    write: (statements) => onConnection('tx.write', () => transaction.write(statements)),
    complete(completion): Promise<void> {
      used ||= countsUses;
      return onConnection('tx.complete', () => transaction.complete(completion));
    },
    commit: (confirmations) => committing(() => transaction.commit(confirmations)),
    commitFailure: (compensation) => committing(() => transaction.commitFailure(compensation)),
    rollBack: () => host.call('tx.rollBack', () => transaction.rollBack().then(forget)),
  };
}

/** A port whose every method goes through the process. */
function portIn<Port extends object>(host: SimulatedProcess, prefix: keyof Ports, port: Port): Port {
  const call = callsTo(port, prefix, host);
  const methods = (Object.keys(port) as Array<keyof Port & string>).filter((name) => typeof port[name] === 'function');
  return Object.fromEntries(methods.map((name) => [name, call(name)])) as Port;
}

/** The ledger as one process reaches it. The ledger itself outlives the process, and other workers can share it. */
export function ledgerIn(host: SimulatedProcess, ledger: Ledger): Ledger {
  const store = ledger['~store'];
  return {
    ...portIn(host, 'ledger', ledger),
    '~store': {
      ...portIn(host, 'ledger', store),
      begin: (options) => transactionIn(host, store, options),
      calls: portIn(host, 'calls', store.calls),
      custody: portIn(host, 'custody', store.custody),
      outbox: portIn(host, 'outbox', store.outbox),
      operating: portIn(host, 'operating', store.operating),
      retention: portIn(host, 'retention', store.retention),
    },
  };
}
