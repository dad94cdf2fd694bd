import { Buffer } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { type LeaseResult, messageOf } from '@quittance/core';
import rhea, { type Delivery } from 'rhea';
import type { Connection } from '../wire/connection.ts';
import { Requests } from '../wire/requests.ts';
import { Session } from '../wire/session.ts';
import { type Dialect, generic, type QueueFacts, unknownFacts } from './dialect.ts';

const UUID_TYPE = 0x98;
/** A delivery tag is the lock token in .NET's byte order. */
const TOKEN_BYTES = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];
/** With the wait for a reply, it stays under the ten seconds that `extend` has. */
const ATTACH_DEADLINE_MS = 4_000;
const DEFAULT_MAX_DELIVERY_COUNT = 10;

export const serviceBus: Dialect = {
  ...generic,
  name: 'Azure Service Bus',
  system: 'servicebus',
  locks: true,
  release: 'modified',
  // Under any other condition the message is delivered again.
  rejection: (reason) => ({
    condition: 'com.microsoft:dead-letter',
    info: { DeadLetterReason: 'quittance', DeadLetterErrorDescription: reason },
  }),
  async readFacts(_connection, address): Promise<QueueFacts> {
    const { settings, unknown } = unknownFacts('Service Bus tells it only over HTTP');
    const keepsRejected = !/\/\$(Transfer)?DeadLetterQueue$/i.test(address);
    return {
      keepsRejected,
      presumedDeliveryLimit: keepsRejected ? DEFAULT_MAX_DELIVERY_COUNT : undefined,
      deadLetterTarget: keepsRejected ? `${address}/$DeadLetterQueue` : null,
      settings,
      unknown: unknown.filter((line) => !line.startsWith('deadLetterTarget')),
    };
  },
};

/** Renews the locks of one connection's deliveries, each for the duration that the entity is set to. */
export class Locks {
  readonly #connection: Connection;
  readonly #node: string;
  #management: { readonly session: Session; readonly requests: Promise<Requests> } | undefined;

  constructor(connection: Connection, address: string) {
    this.#connection = connection;
    this.#node = `${address}/$management`;
  }

  /** One lock per request, since the reply to several would not say which of them was lost. */
  async renew(delivery: Delivery): Promise<LeaseResult> {
    const tag = Buffer.from(delivery.tag);
    const token = Buffer.from(TOKEN_BYTES.map((index) => tag[index] ?? 0));
    try {
      const { application_properties: reply } = await (await this.#requests()).ask({
        application_properties: { operation: 'com.microsoft:renew-lock', 'associated-link-name': delivery.link.name },
        body: { 'lock-tokens': rhea.types.wrap_array([token], UUID_TYPE, undefined) },
      });
      const status = Number(reply?.statusCode ?? reply?.['status-code']);
      if (status === 200) return { status: 'extended' };
      if (status === 410) return { status: 'lost', reason: 'com.microsoft:message-lock-lost' };
      return { status: 'unknown', reason: `The renewal was answered with status ${status}.` };
    } catch (error) {
      return { status: 'unknown', reason: messageOf(error) };
    }
  }

  #requests(): Promise<Requests> {
    // Service Bus detaches a link that has been idle for ten minutes.
    if (!this.#management || this.#management.session.life.failure) {
      const session = new Session(this.#connection);
      this.#management = { session, requests: this.#attach(session) };
    }
    return this.#management.requests;
  }

  async #attach(session: Session): Promise<Requests> {
    const replyTo = randomUUID();
    const timer = setTimeout(() => session.life.end('the management node did not answer'), ATTACH_DEADLINE_MS);
    const [sender, receiver] = await Promise.all([
      session.sender({ target: this.#node }),
      session.receiver({ source: this.#node, target: replyTo }),
    ]).finally(() => clearTimeout(timer));
    return new Requests(session, sender, receiver, replyTo);
  }
}
