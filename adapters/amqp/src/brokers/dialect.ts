import type { BrokerFacts } from '@quittance/core';
import type { AmqpError } from 'rhea';
import type { Connection } from '../wire/connection.ts';

export interface QueueFacts extends BrokerFacts {
  /** Whether, as far as can be read, a rejected message is kept somewhere. */
  readonly keepsRejected: boolean;
  /** The broker's default, where the limit cannot be read. */
  readonly presumedDeliveryLimit?: number | undefined;
  /** Set where this queue reorders, on a broker that otherwise does not. */
  readonly reorders?: boolean | undefined;
  /** Why consuming it would lose messages, as a phrase: "is a stream". */
  readonly unfit?: string | undefined;
}

/** What one broker does where AMQP 1.0 leaves it the choice. */
export interface Dialect {
  readonly name: string;
  /** Its `messaging.system` in telemetry. */
  readonly system: string;
  readonly capabilities: readonly string[];
  /** It refuses settle mode second, yet answers an outcome that is sent unsettled. */
  readonly repliesInModeFirst: boolean;
  /** Tests on the real broker show that a group's messages keep their order, also when some are returned. */
  readonly ordered: boolean;
  /** Its default delivery limit, which is presumed when a queue's settings cannot be read. */
  readonly usualDeliveryLimit?: number | undefined;
  /** Credit beyond this can go unused while messages wait. */
  readonly mostCredit: number;
  /** Each delivery has a lock that expires, and that the entity's management node renews. */
  readonly locks: boolean;
  /** The outcome that hands a message back to be delivered again. */
  readonly release: 'released' | 'modified';
  /** The error of an outcome that dead-letters. */
  rejection(reason: string): AmqpError;
  /** The link's address for the one a user gave. Throws for one that must not be used. */
  address(given: string, role: 'source' | 'target'): string;
  /** Only reads. Rejects with a `Failure` if the queue is missing or the broker does not tell. */
  readFacts(connection: Connection, address: string): Promise<QueueFacts>;
}

export function unknownFacts(why: string): QueueFacts {
  const fields = ['retentionMs', 'backlog', 'deadLetterTarget', 'deliveryLimit'];
  return { keepsRejected: false, settings: {}, unknown: fields.map((name) => `${name}: ${why}`) };
}

export const TOPIC = 'is a topic, which keeps nothing for a consumer that is not connected';

/** The entries that can be shown as they are. */
export function settingsOf(read: Readonly<Record<string, unknown>>): BrokerFacts['settings'] {
  const plain = Object.entries(read).filter((entry): entry is [string, string | number | boolean] =>
    ['string', 'number', 'boolean'].includes(typeof entry[1]),
  );
  return Object.fromEntries(plain);
}

/** A broker of which only the standard is known. */
export const generic: Dialect = {
  name: 'AMQP 1.0 broker',
  system: 'amqp',
  capabilities: [],
  repliesInModeFirst: false,
  ordered: false,
  mostCredit: Number.POSITIVE_INFINITY,
  locks: false,
  release: 'released',
  rejection: (description) => ({ condition: 'quittance:dead-letter', description }),
  address: (given) => given,
  readFacts: async () => unknownFacts('AMQP 1.0 has no standard way to ask'),
};
