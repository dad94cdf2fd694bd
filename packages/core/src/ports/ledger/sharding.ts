import type { ConsumedMessage } from './calls.ts';
import type { Fingerprint, FormerName, FormerOperation, Identity } from './operation.ts';
import type { LedgerStore } from './store.ts';

/** Makes a call on one shard. Gives `undefined` if that shard does not answer. */
export type AskShard = <Answer>(shard: string, call: () => Promise<Answer>) => Promise<Answer | undefined>;

/** What the shards say of a tenant that is to run on one of them. */
export type Placement =
  | { readonly kind: 'here' }
  /** `shard` is absent where several shards have a claim to it, or a person is moving it. */
  | { readonly kind: 'elsewhere'; readonly shard: string | undefined }
  /** Too few shards have answered to tell. */
  | { readonly kind: 'undecided' };

/** An operation that earlier code of its consumer may have had under another tenant. */
export interface Renamed {
  readonly identity: Identity;
  readonly fingerprint: Fingerprint;
  readonly formerNames: readonly FormerName[];
  /** As in an `Admission`. */
  readonly waivesGap: boolean;
}

/** What a shard has of a `Renamed`: the operation, only a trace of its key, or nothing. */
export type FormerFinding = FormerOperation | 'former-name' | 'none';

/** A message for which a shard may make an outside call. */
export interface AnnouncedCall {
  readonly message: ConsumedMessage['message'];
  readonly shard: string;
}

export interface Announcement extends AnnouncedCall {
  /** The least time for which it is kept. */
  readonly retentionMs: number;
}

/** One database of a sharded ledger, as a worker uses it. Each list gets one result per item. */
export interface ShardStore {
  readonly name: string;
  /** It refuses to create an operation of a tenant that is not placed here. */
  readonly store: LedgerStore;
  /** Rejects unless the database answers, and is the one that has had this name. It waits behind no handler. */
  check(): Promise<void>;
  /** Whether each tenant is placed here. It asks no other shard. */
  hasTenants(tenants: readonly string[]): Promise<boolean[]>;
  /** Whether a message of each one's ordering key waits in this shard's custody, and makes later ones wait. */
  holdsKeys(messages: readonly ConsumedMessage[]): Promise<boolean[]>;
  /** What this shard has of each one's key under its former names. */
  findFormer(operations: readonly Renamed[]): Promise<FormerFinding[]>;
  /** Resolves once this shard has durable word of other shards' calls. */
  announce(calls: readonly Announcement[]): Promise<void>;
  /** Whether each was announced to this shard. */
  wereAnnounced(calls: readonly AnnouncedCall[]): Promise<boolean[]>;
  /** Makes the messages due that wait here for another shard. */
  wakeWaiting(): Promise<void>;
}

/** What a worker needs of a ledger that is several databases. */
export interface Sharding {
  /** The first is the home shard, which has the work of handlers with no tenant. */
  readonly shards: readonly ShardStore[];
  /** The name of one of `shards`. Throws, with the cause, if the user's function does not give one. */
  shardOf(tenant: string): string;
  /** Makes members of any shards that are new. It needs them all, and is safe to repeat. */
  join(): Promise<void>;
  /** Places each tenant on a shard, unless it has a place already. Of two rival calls, at most one gets `here`. */
  place(shard: string, tenants: readonly string[], ask: AskShard): Promise<Placement[]>;
}

/** The store of a sharded ledger. A worker's work goes to each shard's own. */
export interface ShardedStore extends LedgerStore {
  readonly sharding: Sharding;
}

export function isSharded(store: LedgerStore): store is ShardedStore {
  return 'sharding' in store;
}
