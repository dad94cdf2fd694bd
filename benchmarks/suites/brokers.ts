import { randomUUID } from 'node:crypto';
import type { Message } from 'quittance';
import { fixturesOf } from '../../integration-tests/brokers/index.ts';
import type { Spec } from '../../integration-tests/brokers/spec.ts';
import { bodyOf, orderAt } from '../orders.ts';
import type { ContenderName, Load } from '../plan.ts';
import type { Figures } from '../trial/trial.ts';
import { type Bench, compare, entriesOf, freshTrial, type Suite } from './suite.ts';

/** Each adapter's first fixture is used, with a backlog that its server can deliver in some seconds. */
const BACKLOGS = { kafka: 40_000, amqp: 30_000, sqs: 10_000, pubsub: 20_000 };
const SENT_AT_ONCE = 10_000;

type Adapter = keyof typeof BACKLOGS;
type Measure = (contender: ContenderName, load: Load) => Promise<Figures>;

export function through(adapter: Adapter): Suite {
  const load = { kind: 'backlog', messages: BACKLOGS[adapter] } as const;
  return (bench) =>
    withBroker(bench, adapter, async (measure) => ({
      rows: await compare(
        bench,
        entriesOf(['inbox', 'unprotected', 'runDefault', 'writes'], (name) => measure(name, load)),
      ),
    }));
}

export const memory: Suite = (bench) =>
  withBroker(bench, 'kafka', async (measure) => {
    const entries = {
      'backlog of 100,000': (): Promise<Figures> => measure('writes', { kind: 'backlog', messages: 100_000 }),
      'backlog of 1,000,000': (): Promise<Figures> => measure('writes', { kind: 'backlog', messages: 1_000_000 }),
    };
    return { rows: await compare(bench, entries, { rounds: 1 }) };
  });

export const idle: Suite = async (bench) => {
  const load = { kind: 'idle', warmMs: 12_000, ms: 20_000 } as const;
  const entries = (Object.keys(BACKLOGS) as Adapter[]).map((adapter) => [
    adapter,
    (): Promise<Figures> => withBroker(bench, adapter, (measure) => measure('writes', load)),
  ]);
  return { rows: await compare(bench, Object.fromEntries(entries), { rounds: 1 }) };
};

/** The server runs only meanwhile. Each trial has a new queue, which is filled before the consumer starts. */
async function withBroker<Result>(
  bench: Bench,
  adapter: Adapter,
  work: (measure: Measure) => Promise<Result>,
): Promise<Result> {
  const [fixture] = await fixturesOf(adapter);
  if (!fixture) throw new Error(`There is no fixture for ${adapter}.`);
  const server = await bench.fleet.private(fixture.server);
  const result = await work(async (contender, load) => {
    const name = `bench-${randomUUID()}`;
    const queue = await fixture.createQueue(server, name);
    const messages = load.kind === 'backlog' ? load.messages : 0;
    for (let sent = 0; sent < messages; sent += SENT_AT_ONCE) {
      const batch = Array.from({ length: Math.min(SENT_AT_ONCE, messages - sent) }, (_, index): Message => {
        const order = orderAt(name, sent + index);
        return { body: bodyOf(order), headers: [], orderingKey: adapter === 'kafka' ? order.id : undefined };
      });
      await queue.send(batch);
    }
    return freshTrial(bench, { contender, load, source: withDefaults(queue.source) }).finally(() => queue.remove());
  });
  await server.remove();
  return result;
}

/** Leaves out what the fixtures set so that tests need not wait. */
function withDefaults(spec: Spec): Spec {
  const hurried = ['sessionTimeout', 'waitTimeSeconds', 'idle_time_out', 'pull'];
  return {
    ...spec,
    options: Object.fromEntries(Object.entries(spec.options).filter(([name]) => !hurried.includes(name))),
  };
}
