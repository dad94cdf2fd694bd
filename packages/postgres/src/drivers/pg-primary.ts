import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@quittance/core';
import type { ClientBase, PoolConfig } from 'pg';
import { raceTimeout } from '../database/deadline.ts';
import { sqlState } from '../database/failures.ts';
import { ClosingClient, destroySocket } from './pg-internals.ts';

/** How long a host keeps its place in the list before a later one that takes writes is used. */
const PRECEDENCE_MS = 2_000;
/** Half of a call's deadline, so that the call reports what each host did. */
const SEARCH_MS = 5_000;

/**
 * Finds the host that takes writes, as libpq's `target_session_attrs=read-write` does. All of a ledger's pools follow
 * one choice, so that a handler and the bookkeeping never take connections from different servers.
 */
export class Primary {
  /** The options for each host. With several, a connection to one that takes no writes fails. */
  readonly hosts: readonly PoolConfig[];
  #current: number | undefined;
  #search: Promise<number> | undefined;

  constructor(hosts: readonly PoolConfig[]) {
    this.hosts = hosts.length === 1 ? hosts : hosts.map(onlyIfWritable);
  }

  /** Calls `connect` with the primary's position among the hosts, and looks for another primary if that fails. */
  connect<Client>(connect: (host: number) => Promise<Client>): Promise<Client> {
    if (this.hosts.length === 1) return connect(0);
    const current = this.#current;
    if (current === undefined) return this.#find().then(connect);
    return connect(current).catch(async (error: unknown) => {
      const found = this.#current === current ? await this.#find() : (this.#current ?? current);
      if (found === current) throw error;
      return connect(found);
    });
  }

  #find(): Promise<number> {
    this.#search ??= firstWritable(this.hosts)
      .then((found) => {
        this.#current = found;
        return found;
      })
      .finally(() => {
        this.#search = undefined;
      });
    return this.#search;
  }
}

function onlyIfWritable(config: PoolConfig): PoolConfig {
  return {
    ...config,
    async onConnect(client: ClientBase): Promise<void> {
      await raceTimeout('the host gave no answer', requireWritable(client));
      await config.onConnect?.(client);
    },
  };
}

/** A standby's transactions are all read-only. */
async function requireWritable(client: ClientBase): Promise<void> {
  const { rows } = await client.query('show transaction_read_only');
  if (String(rows[0]?.transaction_read_only) !== 'off') throw new Error('it is read-only');
}

/** Asks all at once, so that a silent host costs little time. */
async function firstWritable(hosts: readonly PoolConfig[]): Promise<number> {
  const clients = hosts.map((config) => new ClosingClient(config).on('error', () => {}));
  const searching = new AbortController();
  const after = (ms: number): Promise<void> => sleep(ms, undefined, { signal: searching.signal }).catch(() => {});
  const [precedenceOver, timeUp] = [after(PRECEDENCE_MS), after(SEARCH_MS)];
  const answers = clients.map(async (client, position) => {
    const silence = timeUp.then(() => Promise.reject(new Error(`no answer in ${SEARCH_MS / 1000}s`)));
    const answer = client.connect().then(() => requireWritable(client).finally(() => void client.end()));
    await Promise.race([answer, silence]);
    return position;
  });
  const outcomes = answers.map((answer) => answer.catch(() => undefined));
  try {
    for (const outcome of outcomes) {
      const position = await Promise.race([outcome, precedenceOver]);
      if (position !== undefined) return position;
    }
    return await Promise.any(answers).catch(({ errors }: AggregateError) => Promise.reject(noPrimary(clients, errors)));
  } finally {
    searching.abort();
    for (const client of clients) destroySocket(client);
  }
}

function noPrimary(hosts: readonly ClosingClient[], errors: readonly unknown[]): unknown {
  const [first] = errors;
  // What every host says alike, such as that the password is wrong, has advice of its own.
  if (sqlState(first) !== undefined && errors.every((error) => sqlState(error) === sqlState(first))) return first;
  const each = hosts.map(({ host, port }, position) => `${host}:${port}: ${messageOf(errors[position])}`);
  return new Error(`none of its hosts takes writes (${each.join('; ')})`);
}
