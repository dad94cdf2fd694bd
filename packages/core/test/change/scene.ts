import { createWorker } from 'quittance';
import { expect, onTestFinished } from 'vitest';
import { charging, provider } from '../effects/provider.ts';
import { openShop } from '../worker/shop.ts';

export { BY, charging, provider } from '../effects/provider.ts';
export { aborted, insert, latch, openShop } from '../worker/shop.ts';

export const A = { workflow: 'record', key: 'a' };
export const never = () => new Promise(() => {});

export const needs = async ({ ledger }) => (await ledger.status()).needsPerson.map(({ cause }) => cause);
export const loggedAbout = ({ logged }, words) => logged.filter(({ message }) => words.test(message));

/** Resolves once a worker has taken each due row and left it in custody again, or has removed it. */
export const custodySettled = ({ ledger }) =>
  expect
    .poll(async () => (await ledger.query(`select from ${ledger.schema}.custody where due_at <= now()`)).rowCount)
    .toBe(0);

/** A shop whose provider has taken a charge and lost the reply. The worker that made the call has stopped. */
export async function inDoubt({ handler = {}, consumer = {}, before = () => [], body = { id: 'a' } } = {}) {
  const shop = await openShop();
  const payments = provider({ script: ['lose-reply'] });
  const charge = (changes = {}) => charging({ attempt: payments.attempt, ...handler, ...changes });
  const worker = await shop.start([...before(shop), charge()], consumer);
  shop.send(body);
  await shop.drained();
  await worker.stop();
  return { shop, payments, charge };
}

/** Starts a worker whose consumer has these options, and a source of its own. */
export async function startWith(shop, consumer, worker = {}) {
  const started = createWorker({ ...shop.optionsFor(consumer.handler, consumer), ...worker });
  await started.start();
  onTestFinished(() => started.stop());
  return started;
}

/** The shop's queue, with each delivery changed on its way to the worker. */
export function altered(shop, change) {
  const source = shop.broker.source('orders');
  return {
    ...source,
    async open(...request) {
      const subscription = await source.open(...request);
      const receive = subscription.receive.bind(subscription);
      subscription.receive = async (...asked) =>
        (await receive(...asked)).map((each) => Object.assign(each, change(each)));
      return subscription;
    },
  };
}

/**
 * Copies the ledger and the shop's table, and gives what puts the copy back, sequences included. With `asDisk`, it leaves
 * no sign of that in the database, as a copy of its disk would not.
 */
export async function backUp({ ledger }, { asDisk = false } = {}) {
  const { rows } = await ledger.query(
    `select schemaname || '.' || tablename as name from pg_tables
     where schemaname in ($1, 'public') and not ($2 and tablename = 'lineage')`,
    [ledger.schema, asDisk],
  );
  const copies = [];
  for (const { name } of rows) {
    copies.push([
      name,
      (await ledger.query(`select coalesce(json_agg(t), '[]')::text as copy from ${name} t`)).rows[0].copy,
    ]);
  }
  const sequences = await ledger.query(
    `select format('select setval(%L, %s, %L)', schemaname || '.' || sequencename, coalesce(last_value, 1), last_value is not null) as reset
     from pg_sequences where schemaname = $1`,
    [ledger.schema],
  );
  const restores = copies.map(
    ([name, copy]) => `delete from ${name};
      insert into ${name} overriding system value select * from json_populate_recordset(null::${name}, $copy$${copy}$copy$)`,
  );
  return () => ledger.query([...restores, ...sequences.rows.map(({ reset }) => reset)].join(';'));
}
