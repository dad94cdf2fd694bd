import { invalidOption } from '../options/check.ts';
import type { AckResult } from '../ports/broker/source.ts';
import type { SettlementRecord } from '../ports/ledger/arrival.ts';
import type { CustodyCause } from '../ports/ledger/custody.ts';

/** What a worker tells its listeners. None of it holds a body or a header's value, and none of it is evidence. */
export interface WorkerEvents {
  /** It is consuming. */
  started: { readonly consumers: readonly string[] };
  stopped: { readonly aborted: number; readonly unsettled: number; readonly inCustody?: number };
  /** An attempt has ended, and the ledger has recorded how. */
  attempt: {
    readonly consumer: string;
    readonly workflow: string;
    readonly key: string;
    readonly tenant: string | undefined;
    readonly attemptNumber: number;
    /** A run of `onFailure` that commits is `compensated` if it returned `handled`, and otherwise `dead-letter`. */
    readonly outcome:
      | 'confirmed'
      | 'failed'
      | 'interrupted'
      | 'inconclusive'
      | 'review'
      | 'terminal'
      | 'pending'
      | 'deferred'
      | 'compensated'
      | 'dead-letter';
    readonly reason: string | undefined;
    readonly durationMs: number;
  };
  /** A delivery has left the worker. Only `acked` claims success. */
  settled: {
    readonly consumer: string;
    readonly via: 'broker' | 'custody';
    readonly messageId: string | undefined;
    readonly disposition: SettlementRecord['disposition'];
    readonly result: AckResult['status'] | undefined;
    /** Since its receipt. */
    readonly durationMs: number;
  };
  /** The ledger has taken over a message. */
  custody: {
    readonly consumer: string;
    readonly messageId: string | undefined;
    readonly cause: CustodyCause;
    readonly reason: string;
    readonly needsPerson: boolean;
  };
  /** The relay has recorded what became of one send. */
  sent: {
    readonly destination: string;
    readonly id: string;
    readonly result: 'published' | 'unknown' | 'refused' | 'blocked';
    readonly reason: string | undefined;
  };
  /** A receive failed or timed out. It is tried again. */
  'receive-failed': { readonly consumer: string; readonly via: 'broker' | 'custody'; readonly reason: string };
  /** On a sharded ledger, these are about one `shard`. */
  'ledger-down': { readonly reason: string; readonly shard?: string };
  'ledger-up': { readonly downMs: number; readonly shard?: string };
  paused: { readonly consumer: string; readonly by: 'person' | 'breaker' };
  resumed: { readonly consumer: string; readonly by: 'person' | 'breaker' };
}

type Name = keyof WorkerEvents;
export type Listener<Event extends Name> = (event: WorkerEvents[Event]) => unknown;

export class Events {
  readonly #listeners: { readonly [Event in Name]: Set<Listener<Event>> } = {
    started: new Set(),
    stopped: new Set(),
    attempt: new Set(),
    settled: new Set(),
    custody: new Set(),
    sent: new Set(),
    'receive-failed': new Set(),
    'ledger-down': new Set(),
    'ledger-up': new Set(),
    paused: new Set(),
    resumed: new Set(),
  };
  readonly #onFault: (name: Name, error: unknown) => void;

  /** A listener that throws or rejects goes to `onFault`, and never reaches the work that it was told of. */
  constructor(onFault: (name: Name, error: unknown) => void) {
    this.#onFault = onFault;
  }

  on<Event extends Name>(name: Event, listener: Listener<Event>): () => void {
    if (!Object.hasOwn(this.#listeners, name) || typeof listener !== 'function') {
      throw invalidOption(`worker.on takes one of ${Object.keys(this.#listeners).join(', ')}, and a function.`);
    }
    this.#listeners[name].add(listener);
    return (): void => void this.#listeners[name].delete(listener);
  }

  /** Lets a caller spare itself the event that nobody would hear. */
  heard(name: Name): boolean {
    return this.#listeners[name].size > 0;
  }

  emit<Event extends Name>(name: Event, event: WorkerEvents[Event]): void {
    for (const listener of this.#listeners[name]) {
      try {
        const result = listener(event);
        if (result instanceof Promise) result.catch((error) => this.#onFault(name, error));
      } catch (error) {
        this.#onFault(name, error);
      }
    }
  }
}
