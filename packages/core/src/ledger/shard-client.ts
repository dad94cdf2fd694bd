import type { ConsumedMessage } from '../ports/ledger/calls.ts';
import type {
  AnnouncedCall,
  Announcement,
  FormerFinding,
  Placement,
  Renamed,
  ShardStore,
} from '../ports/ledger/sharding.ts';
import type { Runtime } from '../ports/runtime.ts';
import { Batcher } from '../time/batcher.ts';
import { sleep, withDeadline } from '../time/waiting.ts';
import { LedgerClient, type Writer } from './client.ts';
import type { Services } from './services.ts';

/** A shard that hangs is found by a check of its own, since any other call waits ten seconds for its answer. */
const CHECK_EVERY_MS = 1_000;
const CHECK_DEADLINE_MS = 3_000;
/** One broken connection is not worth moving messages for. */
const TOLERATED_MS = 500;

/** One worker's way to one shard. It knows when the shard is away, so that nothing else need wait for it. */
export class ShardClient {
  readonly name: string;
  readonly ledger: LedgerClient;
  readonly store: ShardStore;
  readonly tenants: Batcher<string, boolean>;
  readonly placements: Batcher<string, Placement>;
  readonly keys: Batcher<ConsumedMessage, boolean>;
  readonly formerNames: Batcher<Renamed, FormerFinding>;
  readonly announcements: Writer<Announcement, true>;
  readonly announced: Batcher<AnnouncedCall, boolean>;
  readonly #runtime: Runtime;
  readonly #onBack: Array<() => void> = [];
  readonly #onAway = new Set<() => void>();
  #isOpen = false;
  #isOut = false;

  constructor(
    store: ShardStore,
    place: (tenants: readonly string[]) => Promise<Placement[]>,
    { runtime, log, events }: Pick<Services, 'runtime' | 'log' | 'events'>,
  ) {
    const ledger = new LedgerClient(store.store, runtime, log, events, store.name);
    this.name = store.name;
    this.ledger = ledger;
    this.store = store;
    this.tenants = new Batcher(runtime, (items) => ledger.write(() => store.hasTenants(items)));
    this.placements = new Batcher(runtime, place);
    this.keys = new Batcher(runtime, (items) => ledger.write(() => store.holdsKeys(items)));
    this.formerNames = new Batcher(runtime, (items) => ledger.write(() => store.findFormer(items)));
    this.announcements = ledger.writer(async (items) => {
      await store.announce(items);
      return items.map(() => true);
    });
    this.announced = new Batcher(runtime, (items) => ledger.write(() => store.wereAnnounced(items)));
    this.#runtime = runtime;

    let cancel: (() => void) | undefined;
    ledger.availability.onOutage(() => {
      cancel = runtime.after(TOLERATED_MS, () => this.#become(this.#isOpen, true));
    });
    ledger.availability.onRecovery(() => {
      cancel?.();
      this.#become(this.#isOpen, false);
    });
  }

  /** Whether its tenants' messages must wait on another shard. */
  get away(): boolean {
    return !this.#isOpen || this.#isOut;
  }

  /** Whether it has been checked, and told of this worker. */
  setOpen(isOpen: boolean): void {
    this.#become(isOpen, this.#isOut);
  }

  /** Calls back when it goes away, until the returned function is called. */
  onAway(listener: () => void): () => void {
    this.#onAway.add(listener);
    return (): void => void this.#onAway.delete(listener);
  }

  onBack(listener: () => void): void {
    this.#onBack.push(listener);
  }

  /** Gives `undefined` if the shard is away, or goes away first. The call may then still take effect. */
  ask<Answer>(call: () => Promise<Answer>): Promise<Answer | undefined> {
    if (this.away) return Promise.resolve(undefined);
    return new Promise((resolve, reject) => {
      const unwatch = this.onAway(() => {
        unwatch();
        resolve(undefined);
      });
      call().finally(unwatch).then(resolve, reject);
    });
  }

  /** Checks the shard until `stopping` fires. */
  async watch(stopping: AbortSignal): Promise<void> {
    const check = (): Promise<void> => withDeadline(this.#runtime, CHECK_DEADLINE_MS, 'The shard', this.store.check());
    for (;;) {
      await sleep(this.#runtime, CHECK_EVERY_MS, stopping);
      if (stopping.aborted) return;
      await this.ledger.write(check).catch(() => {});
    }
  }

  #become(isOpen: boolean, isOut: boolean): void {
    const wasAway = this.away;
    this.#isOpen = isOpen;
    this.#isOut = isOut;
    if (wasAway && !this.away) for (const listener of this.#onBack) listener();
    if (!wasAway && this.away) for (const listener of [...this.#onAway]) listener();
  }
}
