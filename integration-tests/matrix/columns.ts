import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BrokerFixture } from '../brokers/fixture.ts';
import { fixturesOf } from '../brokers/index.ts';
import { rewindable } from '../brokers/pubsub.ts';
import { version as kafkaVersion } from '../servers/catalogue/kafka.ts';
import { emulator } from '../servers/catalogue/pubsub.ts';

/** One broker of the matrix. */
export interface Column {
  readonly title: string;
  readonly broker: BrokerFixture;
  readonly emulated: boolean;
  /** The natively installed server and its version. Absent where the server says so itself, in the scope label. */
  installed?(): string;
}

function fauxqs(): string {
  const manifest = readFileSync(new URL('../node_modules/fauxqs/package.json', import.meta.url), 'utf8');
  return `fauxqs ${JSON.parse(manifest).version}`;
}

function pubsubEmulator(): string {
  const jars = readdirSync(join(emulator(), '../../lib')).join();
  return `Google's emulator ${/emulator-([\d.]+\d)/.exec(jars)?.[1] ?? '(version unknown)'}`;
}

async function fixture(adapter: string, name: string): Promise<BrokerFixture> {
  const found = (await fixturesOf(adapter)).find((each) => each.name === name);
  if (!found) throw new Error(`The adapter ${adapter} has no fixture named "${name}".`);
  return found;
}

export const columns: readonly Column[] = [
  { title: 'SQS', broker: await fixture('sqs', 'SQS standard on fauxqs'), emulated: true, installed: fauxqs },
  { title: 'Pub/Sub', broker: rewindable, emulated: true, installed: pubsubEmulator },
  { title: 'AMQP', broker: await fixture('amqp', 'RabbitMQ'), emulated: false },
  {
    title: 'Kafka',
    broker: await fixture('kafka', 'Kafka'),
    emulated: false,
    installed: () => `Apache Kafka ${kafkaVersion}`,
  },
  {
    title: 'Confluent',
    broker: await fixture('confluent', 'Confluent'),
    emulated: false,
    installed: () => `Apache Kafka ${kafkaVersion}`,
  },
];
