import { QuittanceError } from '@quittance/core';
import type { LedgerDb, Query } from './ledger-db.ts';

interface Server {
  readonly version: string;
  readonly read_only: boolean;
  readonly fsync: boolean;
  readonly standbys: boolean;
  readonly neon: boolean;
  readonly synchronous_commit: string;
}

/**
 * SQL: whether this is Neon, with commits that wait for its safekeepers, which it names as a synchronous standby. They
 * keep the log, and the server's own disk is only a cache, so Neon turns fsync off.
 */
export const COMMITS_TO_NEON = `(
  coalesce(current_setting('neon.timeline_id', true), '') <> ''
  and current_setting('synchronous_standby_names') <> '' and current_setting('synchronous_commit') <> 'local')`;

const SERVER: Query<Server> = {
  text: `
    select split_part(current_setting('server_version'), ' ', 1) as version,
           current_setting('transaction_read_only')::boolean as read_only,
           current_setting('fsync')::boolean as fsync,
           current_setting('synchronous_standby_names') <> '' as standbys, ${COMMITS_TO_NEON} as neon,
           current_setting('synchronous_commit') as synchronous_commit`,
};

/** Says what a commit survives, as far as the server's settings show. Rejects if nothing can be committed there. */
export async function describeDurability(db: LedgerDb): Promise<string> {
  const [[server]] = await db.transact([SERVER]);
  if (server === undefined || server.read_only) {
    throw new QuittanceError(
      'LEDGER_MISCONFIGURED',
      `The database in ${db.database.setting} is read-only. Point it at the primary, as a user who may write.`,
    );
  }
  if (db.database.embedded) {
    return (
      `PGlite (Postgres ${server.version}) in this process, without fsync: ` +
      'a commit outlives the process only with a dataDir, and may not survive a crash of the machine'
    );
  }
  if (server.neon) {
    return `Neon (Postgres ${server.version}): commits wait for a quorum of its safekeepers, which store them in place of fsync`;
  }
  return `Postgres ${server.version}: ${onPrimary(server)}; ${onFailover(server)}`;
}

function onPrimary({ fsync }: Server): string {
  return fsync ? 'commits are flushed to disk' : 'fsync is off, so a crash of the machine can lose commits';
}

function onFailover({ standbys, synchronous_commit: level }: Server): string {
  if (!standbys) return 'no synchronous standby is set, so a failover can lose commits unless the storage keeps them';
  if (level === 'local') return 'synchronous_commit is local, so a failover can lose commits';
  const stage = level === 'remote_write' ? 'written, but not flushed,' : 'flushed';
  return `they are ${stage} on the synchronous standbys, and survive a failover only to one that has them`;
}
