import type { AckResult, LeaseResult, Settlement } from '@quittance/core';
import type { Receiver, Delivery as Transfer } from 'rhea';
import { dialectOf, terminusOf } from '../brokers/detect.ts';
import type { Dialect } from '../brokers/dialect.ts';
import { Locks } from '../brokers/service-bus.ts';
import type { Endpoint } from '../endpoint.ts';
import { Connection } from '../wire/connection.ts';
import { explain, Failure } from '../wire/failure.ts';
import type { Lifetime } from '../wire/lifetime.ts';
import { leaveUndecoded, replaceRing } from '../wire/rhea-internals.ts';
import { Session } from '../wire/session.ts';
import { type Disposition, Outcomes } from './outcomes.ts';
import { type Arrival, ReceiveBuffer } from './receive-buffer.ts';

const SENDER_MODE = { unsettled: 0, settled: 1 } as const;
const RECEIVER_MODE = { first: 0, second: 1 } as const;
/** After this, a locked message that the worker has had no room for goes back, so that another worker can have it. */
const LONGEST_WAIT_MS = 300_000;

export type LinkSettlement = Settlement & { readonly transfer: Transfer };

export interface LinkSettings {
  readonly endpoint: Endpoint;
  readonly address: string;
  /** How long a lock lasts, on a broker that has them. */
  readonly lockMs: number;
}

function releases(unseen: readonly Arrival[]): Disposition[] {
  return unseen.map(({ transfer }) => ({ action: 'release', transfer }));
}

/** A consuming link on a connection of its own. When either ends, the broker takes back all that it delivered. */
export class Link {
  readonly settings: LinkSettings;
  readonly life: Lifetime;
  readonly connection: Connection;
  readonly dialect: Dialect;
  readonly buffer: ReceiveBuffer;
  readonly outcomes: Outcomes;
  readonly #locks: Locks | undefined;

  /** Rejects with an error that names the setting at fault. */
  static async open(settings: LinkSettings, signal: AbortSignal): Promise<Link> {
    const { endpoint, address } = settings;
    const connection = await Connection.open(endpoint, signal);
    const attach = async (mode: 0 | 1): Promise<Link> => {
      const source = terminusOf(connection, address, 'source');
      const session = new Session(connection);
      const options = { source, snd_settle_mode: SENDER_MODE.unsettled, rcv_settle_mode: mode };
      const receiver = await session.receiver(options, signal);
      if (receiver.snd_settle_mode === SENDER_MODE.settled) {
        throw new Failure('the broker would forget each message as it sends it');
      }
      return new Link(session, receiver, settings);
    };
    try {
      if (dialectOf(connection).repliesInModeFirst) return await attach(RECEIVER_MODE.first);
      return await attach(RECEIVER_MODE.second).catch((error: unknown) => {
        if (error instanceof Failure && error.message === 'amqp:not-implemented') return attach(RECEIVER_MODE.first);
        throw error;
      });
    } catch (error) {
      await connection.close();
      throw explain(error, connection.host, address);
    }
  }

  private constructor(session: Session, receiver: Receiver, settings: LinkSettings) {
    this.settings = settings;
    this.life = session.life;
    this.connection = session.connection;
    this.dialect = dialectOf(this.connection);
    leaveUndecoded(session.rhea);
    this.buffer = new ReceiveBuffer(receiver, this.life);
    this.outcomes = new Outcomes(session, receiver, this.dialect, replaceRing(session.rhea, 'incoming'));
    this.#locks = this.dialect.locks ? new Locks(this.connection, settings.address) : undefined;
    if (this.#locks) {
      // The worker takes a lock to be new when it receives the message, and renews it before half has passed.
      const timer = setInterval(() => void this.#renewWaiting(), settings.lockMs / 4).unref();
      this.life.signal.addEventListener('abort', () => clearInterval(timer));
    }
    this.life.signal.addEventListener('abort', () => void this.connection.close());
  }

  async extend(transfer: Transfer): Promise<LeaseResult> {
    const renewal = this.life.failure ? undefined : await this.#locks?.renew(transfer);
    if (this.life.failure) return { status: 'lost', reason: `The link was lost (${this.life.failure.message}).` };
    if (renewal?.status === 'lost') this.outcomes.abandon(transfer);
    return renewal ?? { status: 'extended' };
  }

  async settle(settlements: readonly LinkSettlement[]): Promise<AckResult[]> {
    const keyed = settlements.some(
      ({ action, delivery }) => action === 'release' && delivery.orderingKey !== undefined,
    );
    if (!keyed) return this.outcomes.settle(settlements);
    // What has arrived since, or is on its way, would overtake the released message. It goes back with it.
    const results = await this.buffer.whilePaused((unseen) =>
      this.outcomes.settle([...settlements, ...releases(unseen)]),
    );
    return results.slice(0, settlements.length);
  }

  async close(): Promise<void> {
    // Elsewhere the end of the link returns them, in their order. A lock would outlast it.
    if (this.#locks) await this.#releaseWaiting();
    this.life.end('the subscription was closed');
    await this.connection.close();
  }

  /** A lock runs from when the broker sends the message, and the worker renews only those that it has received. */
  async #renewWaiting(): Promise<void> {
    const { waiting } = this.buffer;
    if (waiting.some(({ at }) => performance.now() - at > LONGEST_WAIT_MS)) return this.#releaseWaiting();
    await Promise.all(
      waiting.map(async (arrival) => {
        if ((await this.extend(arrival.transfer)).status === 'lost') this.buffer.drop(arrival);
      }),
    );
  }

  async #releaseWaiting(): Promise<void> {
    await this.buffer.whilePaused((unseen) => this.outcomes.settle(releases(unseen)));
  }
}
