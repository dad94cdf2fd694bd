import type { Message } from '@quittance/core';
import type { ConformanceTraits } from 'quittance/testing';
import type { Address } from '../servers/definition.ts';
import type { Spec } from './spec.ts';

export interface Specs {
  readonly source: Spec;
  /** It publishes to this queue, whether by a target of its own or by `destination`. */
  readonly publisher: Spec;
}

/** A queue with one group of consumers. Its specs are JSON, so that they can cross to another process. */
export interface Queue extends Specs {
  /** What a message for this queue gives as its `destination`. */
  readonly destination: string;
  /**
   * Sends with the broker's own client, in order, and resolves once the broker has them all. There may be thousands.
   * A queue with no order ignores `orderingKey`; one that needs a key makes one up where there is none.
   */
  send(messages: readonly Message[]): Promise<void>;
  /** How many messages the broker still answers for, whether waiting or held. It is polled, and must take none. */
  backlog(): Promise<number>;
  /** How many messages `reject` has moved to the dead-letter queue. Needed with `canReject`. */
  deadLetters?(): Promise<number>;
  /** Has the broker deliver again what was acknowledged, where it can. No consumer may be running. */
  rewind?(): Promise<void>;
  /** Specs whose every connection goes to `proxy`. */
  through(proxy: Address): Specs;
  /** Deletes the queue, and closes the fixture's own clients even if that fails. */
  remove(): Promise<void>;
}

/**
 * All that a test or a demo written for every broker knows of one server in one mode. A broker joins with a file in
 * this folder, named for its adapter, whose default export is a list of these. The demo takes the first. Such a file
 * must not import vitest, which rules out `../servers/index.ts`.
 */
export interface BrokerFixture extends ConformanceTraits {
  /** Starts a relay to go between a link that fails and a server that cannot cope with that by itself. */
  readonly front?: (server: Address) => Promise<Address & { close(): void }>;
  /** Unique. Test names start with it, so `-t` can pick it. */
  readonly name: string;
  /** Its server's name in the catalogue. */
  readonly server: string;
  /**
   * Makes an empty queue on `server`, which may be the shared one or a private one. `name` is new, and has only
   * letters, digits and hyphens. `send` and `backlog` must work again after the server restarts.
   */
  createQueue(server: Address, name: string): Promise<Queue>;
  /**
   * What the conformance suite expects of a restart. With `loses-queues` it calls `createQueue` again with the same
   * name. Leave it out where another fixture restarts the same server.
   */
  readonly restart?: 'keeps-messages' | 'loses-queues';
  /** Whether the messages of one key are handled in order even when several workers share the queue. */
  readonly orderedAcrossWorkers: boolean;
  /** How long a worker must stay frozen before the broker gives its messages to another. */
  readonly freezeMs: number;
  /** Puts it under the 5,000-order fault run. With `churn`, workers also join and leave throughout. */
  readonly faultRun?: 'steady' | 'churn';
}
