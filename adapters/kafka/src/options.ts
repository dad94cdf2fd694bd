import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { checkText, invalidOption } from '@quittance/core';
import type { Mechanism, SASLOptions } from 'kafkajs';
import { checkList } from './names.ts';
import type { BrokerAddress } from './wire/connection.ts';

export interface SocketRequest extends BrokerAddress {
  readonly ssl: ConnectionOptions;
  readonly onConnect: () => void;
}

export type SocketFactory = (request: SocketRequest) => Socket;

/** How to reach a Kafka cluster. Each option means what it does in kafkajs. */
export interface KafkaConnectionOptions {
  /** Any of the cluster's brokers, each as `host:port`. */
  readonly brokers: readonly string[];
  /** `true`, or the options of `tls.connect`. */
  readonly ssl?: boolean | ConnectionOptions;
  readonly sasl?: SASLOptions | Mechanism;
  /** What the brokers' logs and quotas know this client as. Default: `quittance`. */
  readonly clientId?: string;
  /** Opens each connection, for a proxy or a tunnel. */
  readonly socketFactory?: SocketFactory;
}

export const CONNECTION_KEYS: readonly string[] = ['brokers', 'ssl', 'sasl', 'clientId', 'socketFactory'];

const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i;

export function addressOf(broker: string): BrokerAddress {
  const [, ipv6, name = '', port] = ADDRESS.exec(broker) ?? [];
  return { host: ipv6 ?? name, port: Number(port) };
}

/** No message quotes what was given, since a misplaced URL can hold a password. */
export function checkConnection({
  brokers,
  ssl,
  sasl,
  clientId,
  socketFactory,
}: KafkaConnectionOptions): KafkaConnectionOptions {
  const seeds = checkList('brokers', brokers, 'localhost:9092').map((broker, index) => {
    const seed = checkText(`brokers[${index}]`, broker).trim();
    const { port } = addressOf(seed);
    if (port >= 1 && port <= 65_535) return seed;
    throw invalidOption(`brokers[${index}] must be one host:port, such as 'localhost:9092', with no scheme or login.`);
  });
  if (ssl !== undefined && typeof ssl !== 'boolean' && typeof ssl !== 'object') {
    throw invalidOption('ssl must be true, false or the options of tls.connect.');
  }
  if (sasl !== undefined) checkText('sasl.mechanism', sasl?.mechanism);
  if (socketFactory !== undefined && typeof socketFactory !== 'function') {
    throw invalidOption('socketFactory must be a function that returns a socket.');
  }
  return {
    brokers: seeds,
    ...(ssl && { ssl }),
    ...(sasl && { sasl }),
    ...(clientId !== undefined && { clientId: checkText('clientId', clientId, { maxBytes: 255 }) }),
    ...(socketFactory && { socketFactory }),
  };
}
