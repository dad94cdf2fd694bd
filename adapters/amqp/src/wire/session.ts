import type { Receiver, ReceiverOptions, Session as RheaSession, Sender, SenderOptions } from 'rhea';
import type { Connection } from './connection.ts';
import { conditionOf } from './failure.ts';
import { Lifetime } from './lifetime.ts';

const ATTACH_DEADLINE_MS = 8_000;

/**
 * A session for one purpose, so that a blocked or refused link holds up no other. It ends when any of its links does.
 */
export class Session {
  readonly life: Lifetime;
  readonly connection: Connection;
  readonly rhea: RheaSession;

  constructor(connection: Connection) {
    this.connection = connection;
    this.life = new Lifetime(connection.life);
    this.rhea = connection.rhea.create_session();
    this.rhea.on('session_close', () => this.life.end(conditionOf(this.rhea.error, 'the broker ended the session')));
    this.life.signal.addEventListener('abort', () => {
      if (!connection.life.failure) this.rhea.close();
    });
    this.rhea.begin();
  }

  /** The link has no credit and accepts nothing by itself. */
  receiver(options: ReceiverOptions, signal?: AbortSignal): Promise<Receiver> {
    const link = this.rhea.open_receiver({ ...options, autoaccept: false, credit_window: 0 });
    return this.#attached(link, 'receiver', () => link.source?.address, signal);
  }

  sender(options: SenderOptions): Promise<Sender> {
    const link = this.rhea.open_sender(options);
    return this.#attached(link, 'sender', () => link.target?.address);
  }

  async #attached<Link extends Sender | Receiver>(
    link: Link,
    role: 'sender' | 'receiver',
    grantedAddress: () => string | undefined,
    signal?: AbortSignal,
  ): Promise<Link> {
    link.on(`${role}_open`, () => this.life.changed());
    link.on(`${role}_close`, () => this.life.end(conditionOf(link.error, 'the broker closed the link')));
    // A refused link opens too, with no address, and the reason follows.
    const attached = await this.life.until(() => Boolean(grantedAddress()), ATTACH_DEADLINE_MS, signal);
    signal?.throwIfAborted();
    if (!attached && !this.life.failure) this.connection.life.end(`no answer to attach in ${ATTACH_DEADLINE_MS} ms`);
    this.life.check();
    return link;
  }
}
