import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { Address } from './definition.ts';
import { server } from './server.ts';

export interface Database extends Address {
  /** Runs on a connection of its own, so it works after a restart and holds nothing between calls. */
  query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]>;
}

async function query<Row extends pg.QueryResultRow>(url: string, text: string, values?: unknown[]): Promise<Row[]> {
  const client = new pg.Client(url);
  // A lost connection also rejects the query, which is where the caller hears of it.
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query<Row>(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The database of this name on `postgres`. */
export function databaseAt({ url: base, host, port }: Address, name: string): Database {
  const url = new URL(name, base).href;
  return { url, host, port, query: (text, values) => query(url, text, values) };
}

async function createIn(postgres: Address): Promise<Database & { drop(): Promise<void> }> {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await query(postgres.url, `create database ${name}`);
  return {
    ...databaseAt(postgres, name),
    async drop(): Promise<void> {
      await query(postgres.url, `drop database ${name} with (force)`);
    },
  };
}

/** An empty database on the shared Postgres, for several tests. The caller drops it. */
export async function lastingDatabase(): Promise<Database & { drop(): Promise<void> }> {
  return createIn(await server('postgres'));
}

/** An empty database that lasts as long as the current test, on the shared Postgres or on a private one. */
export async function freshDatabase(privatePostgres?: Address): Promise<Database> {
  if (privatePostgres) return createIn(privatePostgres);
  const database = await lastingDatabase();
  onTestFinished(database.drop);
  return database;
}
