import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import pg from 'pg';
import type { Address } from '../../integration-tests/servers/definition.ts';
import type { Fleet } from '../../integration-tests/servers/fleet.ts';
import { identify, treeOf } from '../../integration-tests/servers/native/process-tree.ts';
import { ORDERS_TABLE } from '../orders.ts';

/** A server's usual sizes, in place of the defaults for a small machine. Neither touches durability. */
const SETTINGS = { shared_buffers: '2GB', max_wal_size: '8GB' };
const MS_PER_TICK = 10;

export interface Usage {
  readonly walBytes: number;
  /** `NaN` where the server's processes cannot be seen, as in a container. */
  readonly cpuMs: number;
}

export async function ask<Row extends pg.QueryResultRow>(url: string, text: string): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query<Row>(text).finally(() => client.end())).rows;
}

/** The server that every contender uses in turn. */
export class Postgres {
  readonly address: Address;
  readonly #client: pg.Client;

  private constructor(address: Address, client: pg.Client) {
    this.address = address;
    this.#client = client;
  }

  static async start(fleet: Fleet): Promise<Postgres> {
    const server = await fleet.private('postgres');
    for (const [name, value] of Object.entries(SETTINGS))
      await ask(server.url, `alter system set ${name} = '${value}'`);
    await server.restart();
    const client = new pg.Client(server.url).on('error', () => {});
    await client.connect();
    return new Postgres(server, client);
  }

  /** Lends `work` the URL of a database that has only the table of orders. */
  async withDatabase<Result>(work: (url: string) => Promise<Result>): Promise<Result> {
    const name = `bench_${randomUUID().slice(0, 8)}`;
    await this.#client.query(`create database ${name}`);
    const url = new URL(name, this.address.url).href;
    await ask(url, ORDERS_TABLE);
    const result = await work(url);
    await this.#client.query(`drop database ${name} with (force)`);
    return result;
  }

  async version(): Promise<string> {
    return (await this.#client.query('show server_version')).rows[0].server_version.split(' ')[0];
  }

  async usage(): Promise<Usage> {
    const { rows } = await this.#client.query(
      `select pg_backend_pid() as pid, pg_current_wal_insert_lsn() - '0/0' as wal`,
    );
    return { walBytes: Number(rows[0].wal), cpuMs: cpuOfServer(rows[0].pid) };
  }
}

/** A process that has ended is counted in its parent's time. */
function cpuOfServer(backend: number): number {
  const isOurs = existsSync(`/proc/${backend}`) && readFileSync(`/proc/${backend}/comm`, 'utf8') === 'postgres\n';
  const postmaster = isOurs ? identify(identify(backend)?.parent ?? 0) : undefined;
  if (!postmaster) return Number.NaN;
  return treeOf(postmaster).reduce((sum, { pid }) => sum + ticksOf(pid), 0) * MS_PER_TICK;
}

function ticksOf(pid: number): number {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
  } catch {
    return 0;
  }
}
