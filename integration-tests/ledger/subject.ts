import { randomUUID } from 'node:crypto';
import type { Ledger } from '@quittance/core';
import pg from 'pg';
import { type PostgresLedgerOptions, postgresLedger } from 'quittance/postgres';
import { onTestFinished } from 'vitest';
import { type Bench, benchOn, type Subject } from '../../packages/postgres/test/suite/bench.ts';
import type { Database } from '../servers/index.ts';

/** A ledger that is closed when the test ends. */
export function ledgerFor(options: PostgresLedgerOptions): Ledger {
  const ledger = postgresLedger(options);
  onTestFinished(() => ledger.close());
  return ledger;
}

export async function subjectIn(database: Database, options?: PostgresLedgerOptions): Promise<Subject> {
  const ledger = ledgerFor(options ?? { connectionString: database.url });
  await ledger.migrate();
  return { ledger, query: async (text, values) => ({ rows: await database.query(text, values) }) };
}

export async function benchIn(database: Database, options?: PostgresLedgerOptions): Promise<Bench> {
  return benchOn(await subjectIn(database, options));
}

/** A pool as an application would have it. */
export function userPool(config: pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool(config);
  pool.on('error', () => {});
  onTestFinished(() => pool.end());
  return pool;
}

/** Another session, inside a transaction that has run `text`. */
export async function bystander(database: Database, text: string): Promise<pg.Client> {
  const client = new pg.Client(database.url);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin; ${text}`);
  return client;
}

/** A role with no privileges, and the database's URL for it. */
export async function plainRole(database: Database): Promise<{ name: string; url: string }> {
  const name = `role_${randomUUID().replaceAll('-', '')}`;
  await database.query(`create role ${name} login`);
  onTestFinished(async () => {
    await database.query(`drop owned by ${name} cascade; drop role ${name}`);
  });
  return { name, url: Object.assign(new URL(database.url), { username: name }).href };
}

export async function sessionsWaitingOn(database: Database, event: 'Lock' | 'Timeout'): Promise<number> {
  const waiting = 'select from pg_stat_activity where datname = current_database() and wait_event_type = $1';
  return (await database.query(waiting, [event])).length;
}
