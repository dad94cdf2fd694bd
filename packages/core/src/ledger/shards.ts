import { messageOf, QuittanceError } from '../errors.ts';
import { withFields } from '../observe/logging.ts';
import type { AskShard, Placement, Sharding } from '../ports/ledger/sharding.ts';
import { safeReason } from '../privacy/reason.ts';
import { Notifier } from '../time/notifier.ts';
import { sleep } from '../time/waiting.ts';
import type { Services } from './services.ts';
import { ShardClient } from './shard-client.ts';

/** How long a worker relies on a placement. The shard itself refuses what a stale one would let through. */
const PLACEMENT_MS = 5_000;
/** Messages that were on their way into custody when a shard came back have arrived by then. */
const WAKE_AGAIN_MS = 3_000;

const HERE: Placement = { kind: 'here' };
const UNDECIDED: Placement = { kind: 'undecided' };

/** One worker's way to all the shards of a ledger, and what it knows of where tenants are placed. */
export class Shards {
  /** The home shard comes first. */
  readonly all: readonly ShardClient[];
  readonly #sharding: Sharding;
  readonly #services: Pick<Services, 'runtime' | 'log'>;
  readonly #byName: ReadonlyMap<string, ShardClient>;
  readonly #returns = new Notifier();
  readonly #closing = new AbortController();
  readonly #placed = new Map<string, ShardClient>();
  #placedAt = Number.NEGATIVE_INFINITY;
  #joining: Promise<void> | undefined;
  #joinProblem: string | undefined;

  constructor(sharding: Sharding, { runtime, log, events }: Pick<Services, 'runtime' | 'log' | 'events'>) {
    this.#sharding = sharding;
    this.#services = { runtime, log };
    const ask: AskShard = (name, call) => {
      const shard = this.#byName.get(name) as ShardClient;
      return shard.ask(() => shard.ledger.write(call));
    };
    this.all = sharding.shards.map((store) => {
      const services = { runtime, log: withFields(log, { shard: store.name }), events };
      return new ShardClient(store, (tenants) => sharding.place(store.name, tenants, ask), services);
    });
    for (const shard of this.all) shard.onBack(() => this.#returns.notify());
    this.#byName = new Map(this.all.map((shard) => [shard.name, shard]));
  }

  /** Why the shards cannot be made members of one ledger, while they cannot. */
  get problem(): string | undefined {
    return this.#joinProblem;
  }

  /** Where the deployed code puts a tenant. Throws if it names no shard. */
  of(tenant: string): ShardClient {
    return this.#byName.get(this.#sharding.shardOf(tenant)) as ShardClient;
  }

  /** Whether a tenant may run on a shard. A new one is placed there. */
  async placementOf(tenant: string, shard: ShardClient): Promise<Placement> {
    const now = this.#services.runtime.now();
    if (now - this.#placedAt > PLACEMENT_MS) {
      this.#placed.clear();
      this.#placedAt = now;
    }
    if (this.#placed.get(tenant) === shard) return HERE;
    const placement = await this.#lookUp(tenant, shard);
    if (placement.kind === 'here') this.#placed.set(tenant, shard);
    // With every shard there, it can only be that a change of the members was left half done.
    else if (placement.kind === 'undecided') void this.#join();
    return placement;
  }

  /** The first shard that is not away, as soon as there is one. Rejects after `close`. */
  async any(): Promise<ShardClient> {
    while (!this.#closing.signal.aborted) {
      const shard = this.all.find(({ away }) => !away);
      if (shard) return shard;
      await this.#returns.next();
    }
    throw new QuittanceError('STOPPING', 'The worker stopped before the ledger could be written.');
  }

  /** Starts to check each shard, and to wake the messages that wait for one whenever it comes back. */
  watch(): void {
    for (const shard of this.all) void shard.watch(this.#closing.signal);
    void this.#followReturns();
  }

  close(): void {
    this.#closing.abort();
    this.#returns.notify();
  }

  async #lookUp(tenant: string, shard: ShardClient): Promise<Placement> {
    const isKnown = await shard.ask(() => shard.tenants.add(tenant));
    if (isKnown === undefined) return UNDECIDED;
    return isKnown ? HERE : shard.placements.add(tenant);
  }

  async #followReturns(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const returned = this.#returns.next();
      void this.#join().then(() => sleep(this.#services.runtime, WAKE_AGAIN_MS, signal).then(() => this.#wake()));
      this.#wake();
      await returned;
    }
  }

  /** Never rejects. A row that this misses is due within minutes all the same. */
  #wake(): void {
    if (this.#closing.signal.aborted) return;
    for (const shard of this.all) void shard.ask(() => shard.store.wakeWaiting()).catch(() => {});
  }

  /** Never rejects. */
  async #join(): Promise<void> {
    if (this.all.some(({ away }) => away)) return;
    this.#joining ??= this.#sharding
      .join()
      .then(
        () => undefined,
        (error) => safeReason(messageOf(error), {}),
      )
      .then((reason) => {
        if (reason && reason !== this.#joinProblem && !this.#closing.signal.aborted) {
          this.#services.log.error({ reason }, 'the shards cannot be joined, so new tenants may wait');
        }
        this.#joinProblem = reason;
        this.#joining = undefined;
      });
    await this.#joining;
  }
}
