import type { Bulk, BulkResult, Intervention } from './intervention.ts';

type Key = string | number | bigint;

/** Keys that an earlier system has handled. One that has no tenant of its own gets `tenant`. */
export interface KeyImport {
  /** Name all the handlers of a list in one call, so that no message runs one step because another was imported first. */
  readonly workflow: string | readonly string[];
  readonly tenant?: string | undefined;
  readonly keys:
    | Iterable<Key | { readonly key: Key; readonly tenant: string }>
    | AsyncIterable<Key | { readonly key: Key; readonly tenant: string }>;
}

/** `matched` counts the keys that were read, and `done` those that were new, once for each workflow. */
export interface ImportResult extends BulkResult {
  /** Keys whose operations here are running, have an outside call or have run `onFailure`. Those stay as they are. */
  readonly open: number;
}

/** An import of the last few days for which no worker has had a handler. */
export interface UnusedImport {
  readonly workflow: string;
  readonly hasTenants: boolean;
}

/** A tenant, or some keys. Keys with no `tenant` are those of handlers that have none. */
export interface EraseFilter {
  readonly tenant?: string | undefined;
  /** Up to 10,000. */
  readonly keys?: readonly Key[] | undefined;
  /** Default: every workflow. */
  readonly workflow?: string | undefined;
}

/** `matched` and `done` count operations. */
export interface EraseResult extends BulkResult {
  /** The dead letters that go with them. */
  readonly messages: number;
  /** Messages in custody or the outbox whose key is not known, such as malformed ones. They stay, whoever they are about. */
  readonly unattributed: number;
}

/** The workflows that write a projection. */
export interface RebuildTarget {
  readonly workflows: readonly string[];
  /** Default: every tenant. */
  readonly tenant?: string | undefined;
  /** The SQL that empties the projection, one statement or several. It commits together with the rebuild's start. */
  readonly reset: string | readonly string[];
}

/** A workflow whose finished operations run once more when their messages come again. */
export interface Rebuild {
  readonly workflow: string;
  readonly tenant: string | undefined;
  readonly since: Date;
}

/** What is left of a key that has no operation. */
export type Trace = 'imported' | 'erased' | 'pruned';

/** What a person can do to the ledger's memory of keys. */
export interface KeyActions {
  /**
   * Records keys that an earlier system has handled. Their messages are acknowledged without running, whatever the
   * payload. It is safe to repeat, as after a bad key has cut it short.
   */
  import(keys: KeyImport, decision: Intervention & Bulk): Promise<ImportResult>;
  /**
   * Removes the operations of a tenant or of some keys, with their evidence and dead letters, and leaves a hash of each
   * name. A later message for one waits for a person. Rejects with `OPEN_WORK`, and erases nothing, if one is unfinished.
   */
  erase(filter: EraseFilter, decision: Intervention & Bulk): Promise<EraseResult>;
  /**
   * Empties a projection, and lets each finished operation of its workflows run once more when its message comes again.
   * Those runs publish nothing and call nobody. Rejects while a worker consumes one of the workflows.
   */
  rebuild(target: RebuildTarget, intervention: Intervention): Promise<void>;
  /** Ends the rebuild of these workflows, so that pruning goes on. Resolves to `false` if none was under way. */
  finishRebuild(target: Pick<RebuildTarget, 'workflows'>, intervention: Intervention): Promise<boolean>;
}
