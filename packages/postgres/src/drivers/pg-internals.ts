// Every use of what pg and pg-protocol do not document. pg's public pipeline mode is slower, and goes on after a
// statement that fails: TESTING.md has the comparison.

import { invalidOption } from '@quittance/core';
import pg, { type ClientConfig, type Connection, type Pool, type PoolClient, type PoolConfig, type Query } from 'pg';
import installed from 'pg/package.json' with { type: 'json' };
import { serialize } from 'pg-protocol';
import type { Reply, Row } from '../database/database.ts';

/** The versions in package.json. Any release may move the internals, so it has only what the tests have run on. */
const SUPPORTED = { pg: '8.23.1', protocol: '1.16.1' };

/** The protocol's messages that are written here. pg-protocol does not export its version, so these are checked. */
const MESSAGES = ['parse', 'bind', 'describe', 'execute', 'close', 'sync', 'copyFail'] as const;

/** What a client calls on its active query. The queries of pg-native have only `submit` and `handleError`. */
const QUERY_METHODS = [
  'submit',
  'handleRowDescription',
  'handleDataRow',
  'handleCommandComplete',
  'handleEmptyQuery',
  'handleCopyInResponse',
  'handleError',
  'handleReadyForQuery',
];

type QueryClass = new (text: string) => Query;

interface Result extends Reply {
  addFields(fields: unknown): void;
  parseRow(fields: unknown): Row;
  addCommandComplete(message: { text: string }): void;
}

const undocumented = pg as unknown as {
  Result: new (rowMode: string | undefined, types: object) => Result;
  utils: { prepareValue(value: unknown): Buffer | string | null };
};

/** Throws if the pg that Quittance itself has loaded is not the supported one. A user's pool may come from another. */
export function checkOwnPg(): void {
  const complete = MESSAGES.every((name) => typeof serialize[name] === 'function');
  if (installed.version === SUPPORTED.pg && complete) return;
  const found = complete ? `pg ${installed.version}` : 'another version of pg-protocol';
  throw invalidOption(
    `Quittance has loaded ${found}, but it uses the internals of pg ${SUPPORTED.pg} and pg-protocol ` +
      `${SUPPORTED.protocol} and supports only those. Remove the override, resolution or alias that replaces them ` +
      'for quittance, and install again. Your own code can keep its version.',
  );
}

/** Throws if the pool's clients cannot run a round trip. A wrapper that hides their class is checked at its first use. */
export function checkClientsOf(pool: Pool): void {
  const { Client } = pool as Pool & { Client?: { Query?: unknown } };
  if (Client?.Query !== undefined) queryClassOf(Client);
}

/** Goes by shape, since a client cannot say which version of pg it comes from. */
function queryClassOf(Client: object): QueryClass {
  const { Query } = Client as { Query?: QueryClass };
  if (Query && QUERY_METHODS.every((name) => typeof Query.prototype[name] === 'function')) return Query;
  throw invalidOption(
    "postgresLedger: the pool's clients are not pg 8's JavaScript client, whose socket Quittance writes to. " +
      'pg-native is not supported, whether by pg.native, the Client option or NODE_PG_FORCE_NATIVE. ' +
      'Pass a plain pg.Pool, or a connectionString.',
  );
}

/** The options that a pool was made with and its size, or undefined if it is not a pool. */
export function optionsOf(pool: Pool): (PoolConfig & { max: number }) | undefined {
  if (typeof pool?.connect !== 'function' || typeof pool.options?.max !== 'number') return undefined;
  // pg hides the password from a spread.
  return { ...pool.options, password: pool.options.password };
}

/** pg leaves the socket open when a login fails on its own side, as with no password, and the process cannot exit. */
export class ClosingClient extends pg.Client {
  constructor(config?: ClientConfig) {
    super(config);
    this.connection.on('error', () => this.connection.stream.destroy());
  }
}

/** Ends the connection at once, whatever it is waiting for. */
export function destroySocket(client: PoolClient | ClosingClient): void {
  client.connection?.stream.destroy();
}

/** The server's process, as the login named it for cancelling a statement. */
export function processIdOf(client: PoolClient): number | undefined {
  return (client as PoolClient & { processID?: number }).processID;
}

/** Each gives the bytes of one message to the server. */
export const encode: Pick<typeof serialize, (typeof MESSAGES)[number]> = serialize;

/** A value as pg would send it. Throws if it cannot be written. */
export function prepareValue(value: unknown): Buffer | string | null {
  return undocumented.utils.prepareValue(value);
}

/** Reads the server's messages for one statement, as pg would. */
export class ResultReader {
  readonly #result: Result;

  constructor(rowMode: string | undefined, types: object) {
    this.#result = new undocumented.Result(rowMode, types);
  }

  describe(fields: unknown): void {
    this.#result.addFields(fields);
  }

  /** Throws what a type parser throws. */
  addRow(fields: unknown): void {
    this.#result.rows.push(this.#result.parseRow(fields));
  }

  complete(tag: string): Reply {
    this.#result.addCommandComplete({ text: tag });
    const { command, rows, rowCount, fields } = this.#result;
    return { command: command ?? tag, rows, rowCount: rowCount ?? 0, fields };
  }
}

/** Hears the server's messages for each statement of a round trip, in order. It must not throw. */
export interface ReplyListener {
  describe(fields: unknown): void;
  addRow(fields: unknown): void;
  complete(tag: string): void;
}

/** Takes the client's next turn to write `bytes`, which must end in their only Sync. Calls `done` at the end or an error. */
export function writeToSocket(
  client: PoolClient,
  bytes: Buffer,
  listener: ReplyListener,
  done: (error: Error | null) => void,
): void {
  // A pipelined client takes only a Query of its own copy of pg.
  const OwnQuery = queryClassOf(client.constructor);
  const handlers = {
    submit: (connection: Connection): void => void connection.stream.write(bytes),
    handleRowDescription: ({ fields }: { fields: unknown }): void => listener.describe(fields),
    handleDataRow: ({ fields }: { fields: unknown }): void => listener.addRow(fields),
    handleCommandComplete: ({ text }: { text: string }): void => listener.complete(text),
    handleEmptyQuery: (): void => listener.complete(''),
    handleCopyInResponse: refuseCopy,
    callback: done,
  };
  client.query(Object.assign(new OwnQuery(''), handlers));
}

/** The server has passed over the round trip's Sync while it waited for data, and needs another. */
function refuseCopy(connection: Connection): void {
  connection.stream.write(Buffer.concat([encode.copyFail('tx cannot send data to COPY'), encode.sync()]));
}
