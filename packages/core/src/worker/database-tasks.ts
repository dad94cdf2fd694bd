import type { WorkerConfig } from '../config/worker.ts';
import type { Services } from '../ledger/services.ts';
import type { Destinations } from '../outbox/destinations.ts';
import { Relay } from '../outbox/relay.ts';
import type { Publisher } from '../ports/broker/publisher.ts';
import type { Pause, WorkerReport } from '../ports/ledger/overview.ts';
import { Pruner } from '../retention/pruner.ts';
import type { Database } from './databases.ts';
import { Heartbeat } from './heartbeat.ts';

/** What a worker does on one database, beside its consumers. */
export class DatabaseTasks {
  readonly database: Database;
  readonly relay: Relay | undefined;
  readonly heartbeat: Heartbeat;
  /** As of its latest heartbeat. */
  pauses: readonly Pause[] = [];
  readonly #tasks: ReadonlyArray<{ start(): void; stop(): Promise<void> }>;
  #stopped = false;

  /** `onPauses` says whether anything changed. */
  constructor(
    database: Database,
    services: Services,
    destinations: Destinations | undefined,
    worker: { describe(): WorkerReport; onPauses(): boolean },
  ) {
    this.database = database;
    this.relay = destinations && new Relay(destinations, services);
    this.heartbeat = new Heartbeat(services, worker.describe, (pauses) => {
      this.pauses = pauses;
      return worker.onPauses();
    });
    this.#tasks = [...(this.relay ? [this.relay] : []), new Pruner(services), this.heartbeat];
  }

  /** With `later`, they start once that resolves, if it ever does. */
  start(later?: Promise<void>): void {
    if (later) later.then(() => this.start()).catch(() => {});
    else if (!this.#stopped) for (const task of this.#tasks) task.start();
  }

  stop(): Promise<unknown> {
    this.#stopped = true;
    return Promise.allSettled(this.#tasks.map((task) => task.stop()));
  }
}

/** A pause that only an absent shard has may have been ended on the others, and nobody could end it there. */
export function pausesOf(tasks: readonly DatabaseTasks[]): Pause[] {
  const present = tasks.filter(({ database }) => !database.shard?.away);
  return (present.length > 0 ? present : tasks).flatMap(({ pauses }) => pauses);
}

/** The publishers for a relay on each of `count` databases. Each closes once the last of those has closed it. */
export function sharedDestinations({ relay, destinations }: WorkerConfig, count: number): Destinations | undefined {
  if (!relay) return undefined;
  const shared = new Map<Publisher, Publisher>();
  for (const publisher of destinations.values()) {
    let users = count;
    shared.set(publisher, {
      publish: (messages) => publisher.publish(messages),
      close: async () => (--users === 0 ? publisher.close() : undefined),
    });
  }
  return new Map([...destinations].map(([name, publisher]) => [name, shared.get(publisher) as Publisher]));
}
