import type { NewEntry, Outbox, OutboxMessage } from '../ports/ledger/outbox.ts';
import { type Destinations, requireDestination } from './destinations.ts';
import { encodeMessage } from './message.ts';

/** Writes one entry into the transaction that the outbox belongs to. */
export type StoreEntry = (entry: NewEntry) => Promise<void>;

interface OutboxInOptions {
  readonly destinations: Destinations | ReadonlySet<string>;
  readonly nextId: (destination: string) => string;
  readonly operationId?: string | undefined;
}

/**
 * An outbox that gives its entries to `store`, in the order of the calls. `finished` waits for the adds that nobody
 * awaited, and rejects if any add has failed: a commit would then keep the change without its message.
 */
export function outboxIn(store: StoreEntry, options: OutboxInOptions): Outbox & { finished(): Promise<void> } {
  const { destinations, nextId, operationId } = options;
  let queue: Promise<unknown> = Promise.resolve();
  let failure: { readonly error: unknown } | undefined;

  async function write(destination: string, given: OutboxMessage, earlier: Promise<unknown>): Promise<string> {
    requireDestination(destination, destinations);
    const entry = { ...encodeMessage(given), id: nextId(destination), destination, operationId };
    // Encrypting takes longer for some messages than for others.
    await earlier;
    await store(entry);
    return entry.id;
  }

  return {
    add(destination: string, message: OutboxMessage): Promise<string> {
      const earlier = queue;
      const added = write(destination, message, earlier);
      queue = added.catch((error: unknown) => {
        failure ??= { error };
        return earlier;
      });
      return added;
    },

    async finished(): Promise<void> {
      let awaited: Promise<unknown>;
      do {
        awaited = queue;
        await awaited;
      } while (awaited !== queue);
      if (failure) throw failure.error;
    },
  };
}
