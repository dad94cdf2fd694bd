import pg, { type Pool, type PoolClient, type PoolConfig } from 'pg';
import type { Connection, Database, HandlerRequest, PoolName } from '../database/database.ts';
import { type CancelToken, DEADLINE_MS, raceTimeout } from '../database/deadline.ts';
import { ledgerClosed } from '../database/failures.ts';
import { Semaphore } from '../database/semaphore.ts';
import { PgConnection } from './pg-connection.ts';
import { ClosingClient, checkClientsOf, checkOwnPg } from './pg-internals.ts';
import { Primary } from './pg-primary.ts';

export interface PgSettings {
  /** How errors name the option that the user gave. */
  readonly setting: string;
  /** The options for each host, in the user's order. */
  readonly hosts: readonly PoolConfig[];
  /** How many handlers may hold a connection at once. */
  readonly max: number;
  /** The user's pool for handlers, which is never closed here. */
  readonly pool: Pool | undefined;
  /** Whether the ledger's own connections may keep prepared statements. */
  readonly prepares: boolean;
}

/** A Postgres server, reached through three pools so that busy handlers cannot starve the bookkeeping. */
export class PgDatabase implements Database {
  readonly setting: string;
  readonly embedded = false;
  readonly prepares: boolean;
  readonly #primary: Primary;
  /** Each has a pool for every host. Only the primary's has connections in use. */
  readonly #pools: Record<PoolName | 'handlers', readonly Pool[]>;
  readonly #usersPool: Pool | undefined;
  readonly #semaphore: Semaphore;
  readonly #ownPools: Pool[] = [];
  readonly #held = new Set<Connection>();
  #closed: Promise<void> | undefined;

  constructor({ setting, hosts, max, pool, prepares }: PgSettings) {
    checkOwnPg();
    if (pool) checkClientsOf(pool);
    this.setting = setting;
    this.prepares = prepares;
    this.#primary = new Primary(hosts);
    this.#usersPool = pool?.on('error', ignoreIdleError);
    const open = (size: number): Pool[] => this.#primary.hosts.map((config) => this.#openPool(config, size));
    this.#pools = { bookkeeping: open(3), renewals: open(2), handlers: pool ? [pool] : open(max) };
    this.#semaphore = new Semaphore(max);
  }

  async ready(): Promise<void> {
    if (this.#closed) throw ledgerClosed();
  }

  async connect(pool: PoolName, cancelToken: CancelToken): Promise<Connection> {
    return new PgConnection(await this.#checkOut(this.#pools[pool], cancelToken));
  }

  async connectHandler({ cancelToken, onQueued }: HandlerRequest): Promise<Connection> {
    await this.#semaphore.acquire({ cancelToken, onQueued });
    try {
      if (this.#closed) throw ledgerClosed();
      const client = await raceTimeout(
        'the pool gave a handler no connection',
        this.#checkOut(this.#pools.handlers, cancelToken),
        (late) => late.release(),
      );
      const onReturn = (): void => {
        this.#held.delete(connection);
        this.#semaphore.release();
      };
      const connection = new PgConnection(client, onReturn);
      this.#held.add(connection);
      if (this.#closed) connection.destroy();
      return connection;
    } catch (error) {
      this.#semaphore.release();
      throw error;
    }
  }

  close(): Promise<void> {
    this.#closed ??= this.#end();
    return this.#closed;
  }

  async #end(): Promise<void> {
    // A pool ends only once every client is back, and a handler that hangs would never return its own.
    for (const connection of this.#held) connection.destroy();
    this.#usersPool?.off('error', ignoreIdleError);
    await Promise.all(this.#ownPools.map((pool) => pool.end()));
  }

  #checkOut(pools: readonly Pool[], cancelToken: CancelToken): Promise<PoolClient> {
    const connected = this.#primary.connect((host) => checkOut(pools[host] as Pool));
    return cancelToken.race(connected, (late) => late.release());
  }

  #openPool(config: PoolConfig, max: number): Pool {
    const pool = new pg.Pool({
      Client: ClosingClient,
      keepAlive: true,
      ...config,
      connectionTimeoutMillis: config.connectionTimeoutMillis || DEADLINE_MS,
      max,
      min: 0,
      pipeline: false,
      allowExitOnIdle: true,
    });
    checkClientsOf(pool);
    this.#ownPools.push(pool);
    return pool.on('error', ignoreIdleError);
  }
}

function checkOut(pool: Pool): Promise<PoolClient> {
  return new Promise<PoolClient>((resolve, reject) => {
    pool.connect((error, client) => {
      if (!client) return reject(error);
      // A server that is shutting down can greet a client and end it in one packet. That error comes before any promise
      // has settled, and would end the process if nobody were listening yet.
      if (!client.listeners('error').includes(ignoreIdleError)) client.on('error', ignoreIdleError);
      resolve(client);
    });
  });
}

/** No call is waiting on the connection, and the next one reports an outage if there is one. */
function ignoreIdleError(): void {}
