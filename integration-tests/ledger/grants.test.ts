import { readFile } from 'node:fs/promises';
import { confirmed, createWorker, external, PermanentError, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { freshDatabase } from '../servers/index.ts';
import { ledgerFor, plainRole } from './subject.ts';

const ANN = { by: 'ann', reason: 'looked into it' };

it('works, and is operated, as a role with only the grants that the manual gives', async () => {
  const database = await freshDatabase();
  const role = await plainRole(database);
  const [, grants] = /```sql\n(grant[^`]+)```/.exec(
    await readFile(new URL('../../docs/guides/postgres.md', import.meta.url), 'utf8'),
  );
  await database.query(`create table orders (id text); grant insert on orders to ${role.name}`);
  await ledgerFor({ connectionString: database.url }).migrate();
  await database.query(grants.replaceAll('orders_worker', role.name));

  let mended = false;
  const shared = { key: ({ id }) => id, retry: { attempts: 1 } };
  const record = transactional({
    ...shared,
    workflow: 'record',
    writes({ id }) {
      if (id === 'bad' && !mended) throw new PermanentError('No stock.');
      return { text: 'insert into orders values ($1)', values: [id] };
    },
  });
  const charge = external({
    ...shared,
    workflow: 'charge',
    attempt: ({ id }) => (id === 'lost' ? Promise.reject(new Error('No reply.')) : confirmed(id)),
    record: (order, _, { outbox }) => outbox.add('receipts', { body: order }),
  });
  const [ledger, broker, complaints] = [ledgerFor({ connectionString: role.url }), memoryBroker(), []];
  const keep = (fields) => complaints.push(JSON.stringify(fields));
  const worker = createWorker({
    ledger,
    consumers: [{ source: broker.source('orders'), handler: [record, charge] }],
    destinations: { receipts: broker.publisher() },
    logger: { debug: keep, info: keep, warn: keep, error: keep },
  });
  onTestFinished(() => worker.stop());
  for (const body of [{ id: 'a' }, { id: 'a' }, { id: 'bad' }, { id: 'lost' }, '{']) broker.send('orders', body);
  await worker.start();
  await broker.drained('orders');
  broker.send('orders', { id: 'a', changed: true });
  await expect.poll(() => ledger.custody({ needsPerson: true })).toHaveLength(4);

  mended = true;
  await ledger.redriveAll({ cause: 'terminal-failure' }, ANN);
  await ledger.resolve({ workflow: 'charge', key: 'lost' }, { outcome: 'happened', effectId: 'ch-1', ...ANN });
  await expect.poll(() => broker.inspect('receipts').ready).toBe(3);
  await ledger.discardAll({}, ANN);
  await expect.poll(() => ledger.custody()).toEqual([]);
  await ledger.pause({ workflow: 'record' }, ANN);
  expect(await ledger.status()).toMatchObject({ workers: [{}], pauses: [{}] });
  await worker.stop();
  await database.query("update quittance.operations set retained_until = now() - interval '1 day'");

  expect(await ledger.prune(ANN)).toBe(6);
  expect(await database.query('select id from orders order by id')).toEqual([
    { id: 'a' },
    { id: 'bad' },
    { id: 'lost' },
  ]);
  expect(complaints.filter((fields) => /permission|privilege/.test(fields))).toEqual([]);
  await expect(ledgerFor({ connectionString: role.url, schema: 'another' }).migrate()).rejects.toThrow(
    'lacks a privilege',
  );
});
