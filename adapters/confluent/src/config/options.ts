import { checkKeys, checkText, invalidOption } from '@quittance/core';
import { checkList } from '@quittance/kafka';
import { checkPassThrough, type Properties } from './pass-through.ts';
import { type ConfluentSasl, type ConfluentTls, securityOf } from './security.ts';

/** How to reach a Kafka cluster through Confluent's client. */
export interface ConfluentConnectionOptions {
  /** Any of the cluster's brokers, each as `host:port`. */
  readonly brokers: readonly string[];
  /** `true` trusts the system's certificates. */
  readonly ssl?: boolean | ConfluentTls | undefined;
  readonly sasl?: ConfluentSasl | undefined;
  /** What the brokers' logs and quotas know this client as. Default: `quittance`. */
  readonly clientId?: string | undefined;
  /** Further properties, under librdkafka's own names. Those that would weaken a guarantee are refused. */
  readonly librdkafka?: Readonly<Record<string, string | number | boolean | undefined>> | undefined;
}

/** Checked connection options. */
export interface Access {
  readonly brokers: readonly string[];
  /** All that the options ask of librdkafka. */
  readonly properties: Properties;
}

const CONNECTION_KEYS = ['brokers', 'ssl', 'sasl', 'clientId', 'librdkafka'];

const KAFKAJS_ONLY = {
  socketFactory: 'librdkafka opens its own connections',
  maxBatchBytes: 'librdkafka decompresses batches by itself',
};

/** The message does not quote what was given, since a misplaced URL can hold a password. */
function checkBroker(value: unknown, index: number): string {
  const broker = checkText(`brokers[${index}]`, value).trim();
  const port = Number(/^(?:\[[\da-f:.]+\]|[\w.-]+):(\d{1,5})$/i.exec(broker)?.[1]);
  if (port >= 1 && port <= 65_535) return broker;
  throw invalidOption(`brokers[${index}] must be one host:port, such as 'localhost:9092', with no scheme or login.`);
}

/** `ownKeys` are the options that `factory` takes beside those of the connection. */
export function checkAccess(factory: string, options: ConfluentConnectionOptions, ownKeys: readonly string[]): Access {
  for (const [option, reason] of Object.entries(KAFKAJS_ONLY)) {
    if (!Object.hasOwn(options ?? {}, option)) continue;
    throw invalidOption(`${factory} cannot take ${option}, since ${reason}. Leave it out, or use quittance/kafka.`);
  }
  checkKeys(factory, options, [...CONNECTION_KEYS, ...ownKeys]);
  const brokers = checkList('brokers', options.brokers, 'localhost:9092').map(checkBroker);
  const clientId = checkText('clientId', options.clientId ?? 'quittance', { maxBytes: 255 });
  const security = securityOf(options.ssl, options.sasl);
  const passed = checkPassThrough(options.librdkafka ?? {});
  const twice = Object.keys(security).find((name) => name in passed);
  if (twice) throw invalidOption(`librdkafka['${twice}'] is already set by ssl or sasl. Give it in one place only.`);
  return {
    brokers,
    properties: { ...passed, ...security, 'bootstrap.servers': brokers.join(','), 'client.id': clientId },
  };
}
