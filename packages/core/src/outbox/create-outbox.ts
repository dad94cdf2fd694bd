import { Tracing } from '../observe/tracing.ts';
import { checkKeys, invalidOption } from '../options/check.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { Outbox, OutboxMessage } from '../ports/ledger/outbox.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import { systemRuntime } from '../ports/runtime.ts';
import { checkDestinationName, type DestinationsOption, resolveDestinations } from './destinations.ts';
import { outboxIn } from './outbox.ts';

/** What `createOutbox` takes. */
export interface OutboxOptions {
  readonly ledger: Ledger;
  /** The names that `add` takes, or the record of publishers that the relay is given. Nothing is sent from here. */
  readonly destinations: readonly string[] | DestinationsOption;
}

/** One connection to the ledger's database, such as a client of pg, on which a transaction is open. */
export interface OutboxClient {
  query(text: string, values: unknown[]): Promise<unknown>;
}

/** The outbox for a service's own transactions. */
export interface ServiceOutbox {
  /** Adds a message in the client's transaction, and resolves to its id. Await it before you commit. */
  add(client: OutboxClient, destination: string, message: OutboxMessage): Promise<string>;
}

/** Makes an outbox for transactions outside any handler. A worker that has these destinations publishes its entries. */
export function createOutbox(options: OutboxOptions): ServiceOutbox {
  checkKeys('createOutbox', options, ['ledger', 'destinations']);
  const store = options.ledger?.['~store']?.outbox;
  if (!store) throw invalidOption('createOutbox: ledger must be made by postgresLedger or pgliteLedger.');
  const destinations = namesIn(options.destinations);
  const outboxes = new WeakMap<OutboxClient, Outbox>();

  return {
    async add(client: OutboxClient, destination: string, message: OutboxMessage): Promise<string> {
      checkClient(client);
      const outbox =
        outboxes.get(client) ??
        outboxIn((entry) => store.add(client as Transaction, Tracing.ifRegistered()?.create(entry) ?? entry), {
          destinations,
          nextId: () => systemRuntime.uuid(),
        });
      outboxes.set(client, outbox);
      return outbox.add(destination, message);
    },
  };
}

function namesIn(option: unknown): ReadonlySet<string> {
  const names = new Set(Array.isArray(option) ? option.map(checkDestinationName) : resolveDestinations(option).keys());
  if (names.size > 0) return names;
  throw invalidOption("createOutbox: destinations must name at least one destination, as in ['receipts'].");
}

function checkClient(client: OutboxClient): void {
  if (typeof client?.query !== 'function') {
    throw invalidOption("outbox.add takes your transaction's client first: add(client, destination, message).");
  }
  if ('totalCount' in client && 'idleCount' in client) {
    throw invalidOption(
      'outbox.add was given a pool, which would commit the message apart from your transaction. ' +
        'Give it the client from pool.connect() on which you ran BEGIN.',
    );
  }
}
