import { hasCode, type LedgerFacts, type WeakLink } from '@quittance/core';
import { COMMITS_TO_NEON, describeDurability } from '../database/durability.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { citusFacts } from './citus-links.ts';
import { foreignTableLinks } from './foreign-tables.ts';

interface Server {
  readonly neon: boolean;
  readonly fsync: boolean;
  readonly full_page_writes: boolean;
  readonly synchronous_commit: string;
  readonly waits_for_standbys: boolean;
  readonly standbys: number;
  readonly asynchronous: number;
  readonly hidden: number;
}

/** Our own transactions never have synchronous_commit off, so it is read as a new session would find it. */
const SERVER: Query<Server> = {
  text: `
    select current_setting('fsync')::boolean as fsync, current_setting('full_page_writes')::boolean as full_page_writes,
           (select reset_val from pg_settings where name = 'synchronous_commit') as synchronous_commit,
           current_setting('synchronous_standby_names') <> '' as waits_for_standbys, ${COMMITS_TO_NEON} as neon,
           count(*)::int as standbys, (count(*) filter (where sync_state in ('async', 'potential')))::int as asynchronous,
           (count(*) filter (where sync_state is null))::int as hidden
      from pg_stat_replication r
     where not exists (select from pg_replication_slots where active_pid = r.pid and slot_type = 'logical')
       and r.state is distinct from 'backup'`,
};

export async function facts(db: LedgerDb): Promise<LedgerFacts> {
  const durability = await describeDurability(db);
  const [[server]] = await db.transact([SERVER]);
  const embedded = {
    code: 'embedded-ledger',
    problem: 'PGlite does not flush its commits.',
    fix: 'Use postgresLedger in production.',
  };
  const weakLinks = db.database.embedded || !server ? [embedded] : [...judge(server)];
  const hidesReplicas = server?.hidden && server.waits_for_standbys && !server.neon;
  const unknown = hidesReplicas ? ['which replicas are synchronous: that needs pg_read_all_stats'] : [];
  const citus = await citusFacts(db);
  return {
    durability,
    weakLinks: [...weakLinks, ...citus.weakLinks, ...(await foreignTableLinks(db)), ...(await schemaLinks(db))],
    unknown: [...unknown, ...citus.unknown],
  };
}

function* judge(server: Server): Generator<WeakLink> {
  if (!server.fsync && !server.neon) {
    yield {
      code: 'fsync-off',
      problem: 'fsync is off, so a crash of the machine can lose commits whose messages have been acknowledged.',
      fix: 'Set fsync = on.',
    };
  }
  if (!server.full_page_writes && !server.neon) {
    yield {
      code: 'full-page-writes-off',
      problem: 'full_page_writes is off, so a crash can leave half-written pages.',
      fix: 'Set full_page_writes = on, unless the storage writes whole pages or none.',
    };
  }
  if (server.synchronous_commit === 'off') {
    yield {
      code: 'synchronous-commit-off',
      problem:
        'synchronous_commit is off. Workers turn it on for their own commits, but a transaction of yours that adds to the outbox can be published and then lost.',
      fix: 'Set synchronous_commit = on for the server, the database and the role.',
    };
  }
  const waits = server.waits_for_standbys && server.synchronous_commit !== 'local';
  const behind = waits ? server.asynchronous : server.standbys;
  if (behind > 0) {
    yield {
      code: 'asynchronous-replica',
      problem: `Commits do not wait for ${behind} of ${server.standbys} replicas. A failover to one can lose evidence, and an effect could then be lost or repeated.`,
      fix: 'Name them in synchronous_standby_names with synchronous_commit = on, or never promote them.',
    };
  }
}

async function schemaLinks(db: LedgerDb): Promise<WeakLink[]> {
  try {
    await requireCurrentSchema(db);
    return [];
  } catch (error) {
    if (!hasCode(error, 'SCHEMA_TOO_OLD') && !hasCode(error, 'SCHEMA_TOO_NEW')) throw error;
    const code = error.code.toLowerCase().replaceAll('_', '-');
    return [
      {
        code,
        problem: 'The schema does not fit this release, so the worker will refuse to start.',
        fix: error.message,
      },
    ];
  }
}
