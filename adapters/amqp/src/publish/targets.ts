import { terminusOf } from '../brokers/detect.ts';
import type { Endpoint } from '../endpoint.ts';
import { Connection } from '../wire/connection.ts';
import { explain } from '../wire/failure.ts';
import { Session } from '../wire/session.ts';
import { Target } from './target.ts';

/** One connection, and a link on it for each address in use. A link that ends is attached again when next needed. */
export class Targets {
  readonly #connecting: Promise<Connection>;
  readonly #byAddress = new Map<string, Promise<Target>>();
  #ended = false;

  constructor(endpoint: Endpoint) {
    const end = (): void => {
      this.#ended = true;
    };
    this.#connecting = Connection.open(endpoint);
    this.#connecting.then((connection) => {
      connection.unref();
      if (connection.life.failure) end();
      else connection.life.signal.addEventListener('abort', end);
    }, end);
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** Rejects with an error that names the setting at fault. */
  at(address: string): Promise<Target> {
    const target = this.#byAddress.get(address) ?? this.#attach(address);
    this.#byAddress.set(address, target);
    return target;
  }

  async close(): Promise<void> {
    const connection = await this.#connecting.catch(() => undefined);
    await connection?.close();
  }

  async #attach(address: string): Promise<Target> {
    const connection = await this.#connecting;
    const target = terminusOf(connection, address, 'target');
    const session = new Session(connection);
    session.life.signal.addEventListener('abort', () => this.#byAddress.delete(address));
    try {
      return new Target(session, await session.sender({ target, snd_settle_mode: 0 }));
    } catch (error) {
      throw explain(error, connection.host, address);
    }
  }
}
