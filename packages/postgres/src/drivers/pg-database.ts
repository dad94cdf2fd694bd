import pg, { type Pool, type PoolClient, type PoolConfig } from 'pg';
import type { Connection, Database, HandlerRequest, PoolName } from '../database/database.ts';
import { type CancelToken, DEADLINE_MS, raceTimeout } from '../database/deadline.ts';
import { ledgerClosed } from '../database/failures.ts';
import { Semaphore } from '../database/semaphore.ts';
import { PgConnection } from './pg-connection.ts';
import { ClosingClient, checkClientsOf, checkOwnPg } from './pg-internals.ts';

export interface PgSettings {
  /** How errors name the option that the user gave. */
  readonly setting: string;
  readonly config: PoolConfig;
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
  readonly #pools: Record<PoolName, Pool>;
  readonly #handlers: Pool;
  readonly #semaphore: Semaphore;
  readonly #ownPools: Pool[] = [];
  readonly #held = new Set<Connection>();
  #closed: Promise<void> | undefined;

  constructor({ setting, config, max, pool, prepares }: PgSettings) {
    checkOwnPg();
    if (pool) checkClientsOf(pool);
    this.setting = setting;
    this.prepares = prepares;
    this.#pools = { bookkeeping: this.#openPool(config, 3), renewals: this.#openPool(config, 2) };
    this.#handlers = pool?.on('error', ignoreIdleError) ?? this.#openPool(config, max);
    this.#semaphore = new Semaphore(max);
  }

  async ready(): Promise<void> {
    if (this.#closed) throw ledgerClosed();
  }

  async connect(pool: PoolName, cancelToken: CancelToken): Promise<Connection> {
    return new PgConnection(await checkOut(this.#pools[pool], cancelToken));
  }

  async connectHandler({ cancelToken, onQueued }: HandlerRequest): Promise<Connection> {
    await this.#semaphore.acquire({ cancelToken, onQueued });
    try {
      await this.ready();
      const client = await raceTimeout(
        'the pool gave a handler no connection',
        checkOut(this.#handlers, cancelToken),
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
    if (!this.#ownPools.includes(this.#handlers)) this.#handlers.off('error', ignoreIdleError);
    await Promise.all(this.#ownPools.map((pool) => pool.end()));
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

function checkOut(pool: Pool, cancelToken: CancelToken): Promise<PoolClient> {
  const connected = new Promise<PoolClient>((resolve, reject) => {
    pool.connect((error, client) => {
      if (!client) return reject(error);
      // A server that is shutting down can greet a client and end it in one packet. That error comes before any promise
      // has settled, and would end the process if nobody were listening yet.
      if (!client.listeners('error').includes(ignoreIdleError)) client.on('error', ignoreIdleError);
      resolve(client);
    });
  });
  return cancelToken.race(connected, (late) => late.release());
}

/** No call is waiting on the connection, and the next one reports an outage if there is one. */
function ignoreIdleError(): void {}
