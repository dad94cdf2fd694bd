import type { PoolClient } from 'pg';
import type { Connection, Reply, Statement } from '../database/database.ts';
import { destroySocket, processIdOf } from './pg-internals.ts';
import { roundTrip } from './pg-round-trip.ts';

/** A client checked out of a pg pool. */
export class PgConnection implements Connection {
  failure: Error | undefined;
  readonly #client: PoolClient;
  readonly #onReturn: (() => void) | undefined;
  #opening: readonly Statement[] = [];
  #begun = false;
  #returned = false;

  constructor(client: PoolClient, onReturn?: () => void) {
    this.#client = client;
    this.#onReturn = onReturn;
    // A pool stops listening while a client is checked out, and an error that nobody hears ends the process.
    client.on('error', this.#fail);
  }

  get processId(): number | undefined {
    return processIdOf(this.#client);
  }

  begin(opening: readonly Statement[]): void {
    this.#opening = opening;
  }

  async send(statements: readonly Statement[]): Promise<Reply[]> {
    if (this.failure !== undefined) throw this.failure;
    if (this.#returned) throw new Error('The connection has been given up');
    const opening = this.#begun ? [] : this.#opening;
    const { replies, error } = await roundTrip(this.#client, [...opening, ...statements]);
    this.#begun ||= replies.length >= opening.length;
    if (error === undefined) return replies.slice(opening.length);
    // The server's last words come before the socket closes, and say more.
    if (!this.#begun || ('severity' in error && error.severity === 'FATAL')) this.#fail(error);
    // Its own stack leads only to the socket.
    Error.captureStackTrace(error);
    throw error;
  }

  release(): void {
    if (this.failure === undefined) this.#giveBack(false);
    else this.destroy();
  }

  destroy(): void {
    if (this.#returned) return;
    this.#giveBack(true);
    // A pipelined client would otherwise wait for its replies before it closed.
    destroySocket(this.#client);
  }

  readonly #fail = (error: Error): void => {
    this.failure ??= error;
  };

  #giveBack(broken: boolean): void {
    if (this.#returned) return;
    this.#returned = true;
    this.#client.release(broken);
    if (!broken) this.#client.off('error', this.#fail);
    this.#onReturn?.();
  }
}
