import { setMaxListeners } from 'node:events';
import { hasCode } from '../errors.ts';
import type { Services } from '../ledger/services.ts';
import { reasonOf } from '../privacy/reason.ts';
import { backoff, sleep, waitAtMost } from '../time/waiting.ts';
import { DestinationSender } from './destination-sender.ts';
import type { Destinations } from './destinations.ts';

/** LISTEN needs a session of its own, which PgBouncer does not give. One read covers every destination. */
const POLL_MS = 200;
const DRAIN_MS = 10_000;
const CLOSE_MS = 2_000;

/** Publishes the outbox's entries for its own destinations, at least once. Any number can run on one ledger. */
export class Relay {
  readonly #destinations: Destinations;
  readonly #services: Services;
  readonly #senders = new Map<string, DestinationSender>();
  readonly #stopping = new AbortController();
  readonly #abandoned = new AbortController();
  #nudged = new AbortController();
  #running: Promise<unknown> | undefined;
  #stopped: Promise<void> | undefined;

  constructor(destinations: Destinations, services: Services) {
    this.#destinations = destinations;
    this.#services = services;
    setMaxListeners(0, this.#stopping.signal, this.#abandoned.signal);
    for (const [destination, publisher] of destinations) {
      const { runtime, tracing } = services;
      const target = { destination, publisher, runtime, tracing, abandoned: this.#abandoned.signal };
      this.#senders.set(destination, new DestinationSender(target, this.#services, this.#stopping.signal));
    }
  }

  start(): void {
    if (this.#senders.size === 0) return;
    this.#running ??= Promise.all([this.#watch(), ...[...this.#senders.values()].map((sender) => sender.run())]);
  }

  /** Whether the database refuses its claims for a destination. */
  isRefused(destination: string): boolean {
    return this.#senders.get(destination)?.isRefused === true;
  }

  /** Says that a transaction has just committed entries, so that they need not wait for the next poll. */
  nudge(): void {
    this.#nudged.abort();
  }

  /** Lets the sends in flight finish and be marked, for a bounded time, and closes the publishers. Never rejects. */
  stop(): Promise<void> {
    this.#stopped ??= this.#stop();
    return this.#stopped;
  }

  async #stop(): Promise<void> {
    const { runtime } = this.#services;
    const running = this.#running ?? Promise.resolve();
    this.#stopping.abort();
    this.nudge();
    await waitAtMost(runtime, DRAIN_MS, running);
    // What is still out is marked as unknown, which frees it for another relay at once.
    this.#abandoned.abort();
    const closed = [...new Set(this.#destinations.values())].map(async (publisher) => publisher.close());
    await waitAtMost(runtime, CLOSE_MS, Promise.allSettled([running, ...closed]));
  }

  async #watch(): Promise<void> {
    const { runtime, ledger, log } = this.#services;
    const names = [...this.#senders.keys()];
    let failures = 0;
    while (!this.#stopping.signal.aborted) {
      // Renewed before the read, so that a commit which the read misses cuts the next wait short.
      this.#nudged = new AbortController();
      try {
        for (const name of await ledger.store.outbox.due(names)) this.#senders.get(name)?.wake();
        failures = 0;
        await sleep(runtime, POLL_MS, this.#nudged.signal);
      } catch (error) {
        if (failures++ === 0) log.warn({ reason: reasonOf(error) }, 'the outbox cannot be read');
        // Their claims read the same tables, and report what keeps them from it.
        if (hasCode(error, 'LEDGER_MISCONFIGURED')) for (const sender of this.#senders.values()) sender.wake();
        await sleep(runtime, backoff(runtime, failures, POLL_MS, 2_000), this.#stopping.signal);
      }
    }
  }
}
