import { createWorker, external, type Ledger, PermanentError, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

export const HOSTILE = `<img src=x onerror=alert(1)>"'&a=b#\u202e`;

interface Order {
  readonly id: string;
  readonly bad?: boolean;
}

interface Troubled {
  readonly database: Awaited<ReturnType<typeof freshDatabase>>;
  readonly ledger: Ledger;
  readonly broker: ReturnType<typeof memoryBroker>;
  readonly world: { mended: boolean; readonly charges: string[] };
}

const key = (order: unknown): string => (order as Order).id;

/** A charge that went through and lost its reply, a dead letter, and a message that is not JSON. */
export async function troubled(): Promise<Troubled> {
  const database = await freshDatabase();
  await database.query('create table orders (id text); create table payments (id text, charge text)');
  const ledger = ledgerFor({ connectionString: database.url });
  const broker = memoryBroker();
  const world: Troubled['world'] = { mended: false, charges: [] };
  const record = transactional({
    workflow: 'record',
    key,
    run: (order, { tx }) =>
      (order as Order).bad && !world.mended
        ? Promise.reject(new PermanentError('<b>no stock</b>'))
        : tx.query('insert into orders values ($1)', [key(order)]),
  });
  const charge = external({
    workflow: 'charge',
    key,
    attempt(order) {
      world.charges.push(key(order));
      throw new Error('timed out');
    },
    record: (order, evidence, { tx }) => tx.query('insert into payments values ($1, $2)', [key(order), evidence.id]),
  });
  const consumers = [
    { source: broker.source('orders'), handler: record },
    { source: broker.source('charges'), handler: charge },
  ];
  const worker = createWorker({ ledger, consumers, migrate: true, logger: false });
  await worker.start();
  onTestFinished(async () => void (await worker.stop()));
  for (const [queue, body] of [
    ['charges', { id: 'order-123' }],
    ['orders', { id: HOSTILE, bad: true }],
    ['orders', '{ card: 4111'],
  ] as const) {
    broker.send(queue, body);
    await broker.drained(queue);
  }
  return { database, ledger, broker, world };
}
