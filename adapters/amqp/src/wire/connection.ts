import net from 'node:net';
import tls from 'node:tls';
import { invalidOption } from '@quittance/core';
import type { EventContext, Connection as RheaConnection } from 'rhea';
import type { Endpoint, Host } from '../endpoint.ts';
import { firstToSucceed } from './failover.ts';
import { conditionOf, explain, explainAll } from './failure.ts';
import { Lifetime } from './lifetime.ts';
import { checkRheaVersion, connectionOver } from './rhea-internals.ts';

const OPEN_DEADLINE_MS = 8_000;
const CLOSE_DEADLINE_MS = 2_000;

/**
 * One socket's worth of AMQP. It never reconnects: rhea would reuse its links, and settle old deliveries into a void.
 */
export class Connection {
  readonly life: Lifetime = new Lifetime();
  readonly endpoint: Endpoint;
  /** The one that answered. */
  readonly host: Host;
  readonly rhea: RheaConnection;
  readonly #socket: net.Socket;

  /** Connects to the first host that lets it in. Rejects with an error that names the setting at fault. */
  static async open(endpoint: Endpoint, signal?: AbortSignal): Promise<Connection> {
    signal?.throwIfAborted();
    checkRheaVersion();
    const attempts = endpoint.hosts.map(
      (host) =>
        (stop: AbortSignal): Promise<Connection> =>
          Connection.#openAt(endpoint, host, stop),
    );
    try {
      return await firstToSucceed(attempts, (spare) => void spare.close(), signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw explainAll((error as AggregateError).errors);
    }
  }

  static async #openAt(endpoint: Endpoint, host: Host, signal: AbortSignal): Promise<Connection> {
    const connection = new Connection(endpoint, host);
    const { life } = connection;
    const opened = await life.until(() => connection.rhea.is_open(), OPEN_DEADLINE_MS, signal);
    if (opened && !life.failure) return connection;
    life.end(`no answer in ${OPEN_DEADLINE_MS} ms`);
    throw explain(life.failure, host);
  }

  private constructor(endpoint: Endpoint, host: Host) {
    this.endpoint = endpoint;
    this.host = host;
    this.#socket = dial(host);
    this.rhea = connectionOver(this.#socket, host);
    this.#watch();
    this.rhea.connect();
  }

  /** What the broker said of itself when it opened the connection. */
  get greeting(): { readonly product: string; readonly version: string } {
    const { product = '', version = '' } = this.rhea.properties ?? {};
    return { product: String(product), version: String(version) };
  }

  /** From now on, only a call that waits keeps the process alive. */
  unref(): void {
    this.#socket.unref();
  }

  /** Calls back once all that rhea has written has left this process, and never if it could not. */
  whenFlushed(callback: () => void): void {
    if (this.#socket.writable) this.#socket.write('', (error) => error || callback());
  }

  async close(): Promise<void> {
    if (this.life.failure) return;
    this.rhea.close();
    await this.life.until(() => false, CLOSE_DEADLINE_MS);
    this.life.end('the connection was closed');
  }

  #watch(): void {
    const { life } = this;
    const fail = (error: unknown): void => life.end(conditionOf(error, 'the connection was closed'));
    this.rhea.on('connection_open', () => life.changed());
    for (const event of ['connection_error', 'connection_close', 'disconnected']) {
      this.rhea.on(event, ({ error }: EventContext) => fail(error));
    }
    this.rhea.on('protocol_error', fail).on('error', fail).container.on('error', fail);
    this.#socket.on('error', fail).on('close', fail);

    // rhea's own idle timer is off while half a frame is waiting for the rest.
    const silenceMs = 2 * this.host.client.idle_time_out;
    const silence = setTimeout(() => life.end(`the broker was silent for ${silenceMs} ms`), silenceMs).unref();
    this.#socket.on('data', () => silence.refresh());

    life.signal.addEventListener('abort', () => {
      clearTimeout(silence);
      // Only an error makes rhea stop its timers.
      this.#socket.destroy(life.failure);
    });
  }
}

function dial({ host, port, tls: secure }: Host): net.Socket {
  if (!secure) return net.connect({ host, port, noDelay: true });
  try {
    return tls.connect({ host, port, servername: net.isIP(host) ? undefined : host, ...secure }).setNoDelay();
  } catch (error) {
    const reason = conditionOf(error, 'unreadable');
    throw invalidOption(
      `The TLS options cannot be used (${reason}). Give the contents of key, cert and ca, not paths.`,
    );
  }
}
