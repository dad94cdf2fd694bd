import { createWorker, PermanentError, reproducible } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

const BY = { by: 'on-call', reason: 'a test' };
/** More than a search reads, so that it finds the first only through an index. */
const OPERATIONS = 110_000;

it('finds old operations of a large ledger once workers have indexed them, and says so until then', async () => {
  const database = await freshDatabase();
  const ledger = ledgerFor({ connectionString: database.url });
  const broker = memoryBroker();
  let mended = false;
  const step = (workflow) =>
    reproducible({
      workflow,
      key: ({ id }) => (workflow === 'render' ? id : `copy of ${id} for the archive`),
      run: ({ id, bad }) =>
        bad && !mended ? Promise.reject(new PermanentError('no font')) : `s3://${workflow}/${id}.pdf`,
      validate: () => true,
    });
  const consumers = [{ source: broker.source('invoices'), handler: [step('render'), step('archive')] }];
  const worker = createWorker({ ledger, consumers, migrate: true, logger: false });
  onTestFinished(() => worker.stop());
  await worker.start();
  for (const body of [{ id: 'Facture-Été-4711' }, { id: 'invoice-broken', bad: true }, { id: 'invoice-private' }])
    broker.send('invoices', body);
  await broker.drained('invoices');
  await worker.stop();

  // As the last release leaves them: in `operations`, and nowhere else.
  await database.query(`
    insert into quittance.operations (created_at, workflow, state, lease_started_at, lease_expires_at, retained_until, retention_ms,
                                      fingerprint_version, key, tenant, fingerprint, contract, delivery_id, consumer, via, scope, message_id)
    select created_at, workflow, 'acknowledged', now(), now(), retained_until, retention_ms, fingerprint_version, 'order-' || n,
           tenant, fingerprint, contract, gen_random_uuid(), consumer, via, scope, 'sqs-' || n
    from (select * from quittance.operations where workflow = 'render' limit 1) model, generate_series(1, ${OPERATIONS}) n;
    update quittance.operations set created_at = created_at - interval '10 minutes' where id < 100000`);
  const { operating } = ledger['~store'];
  const heartbeat = () =>
    operating.report({ id: crypto.randomUUID(), host: '', pid: 0, consumers: [], relays: [] }, 1, false);
  async function found(text, options = {}) {
    const { operations, incomplete } = await ledger.search(text, options);
    return [...operations.slice(0, 1).map(({ key }) => key), ...(incomplete ? ['incomplete'] : [])];
  }

  expect(await found('sqs-7')).toEqual(['incomplete']);
  expect(await found('sqs-7', { thorough: true })).toEqual(['order-7']);
  expect(await found('FACTURE-é')).toEqual(['Facture-Été-4711', 'incomplete']);
  await database.query('alter table quittance.search_buckets add constraint broken check (false)');
  expect(await heartbeat()).toMatchObject({ pauses: [], notIndexed: expect.stringContaining('broken') });
  await database.query('alter table quittance.search_buckets drop constraint broken');
  for (let beats = 0; beats < 2; beats++) await Promise.all([heartbeat(), heartbeat()]);
  for (let beats = 0; beats < 3; beats++) await heartbeat();
  expect(await database.query('select from quittance.search_segments')).toHaveLength(3);

  expect(await found('SQS-7')).toEqual(['order-7']);
  expect(await found(`sqs-${OPERATIONS}`)).toEqual([`order-${OPERATIONS}`]);
  for (const text of ['té-4711', 'E-éTÉ-4711', 's3://render/Facture-Été-4711.pdf'])
    expect(await found(text)).toEqual(['Facture-Été-4711']);
  expect(await found('31415')).toEqual(['order-31415']);
  expect(await found('51')).toEqual(['order-51', 'incomplete']);
  expect(await found('nothing')).toEqual([]);
  const first = { workflow: 'render', key: 'Facture-Été-4711' };
  expect((await operating.surroundingsOf(first)).relatives).toMatchObject([
    { relation: 'later-step', workflow: 'archive' },
  ]);
  expect(await ledger.list({ state: 'terminal-failure' })).toMatchObject([{ key: 'invoice-broken' }]);

  const bars = await operating.arrivals(60_000, 60);
  const sum = (kind) => bars.reduce((total, bar) => total + bar[kind], 0);
  expect(bars[0].estimated).toBe(true);
  expect([sum('failed'), sum('open'), Math.round(sum('done') / 1000)]).toEqual([1, 0, OPERATIONS / 1000]);

  // What changes after its segment was written is found while it is listed as unfinished, and after it has left that list.
  mended = true;
  await ledger.move(first, { key: 'bill-renamed' }, { ...BY, finished: true });
  await ledger.redrive({ workflow: 'render', key: 'invoice-broken' }, BY);
  await worker.start();
  await expect.poll(() => ledger.custody()).toEqual([]);
  await worker.stop();
  for (const listed of [2, 0]) {
    expect(await database.query('select from quittance.unfinished')).toHaveLength(listed);
    expect(await found('s3://render/invoice-broken.pdf')).toEqual(['invoice-broken']);
    expect(await found('renamed')).toEqual(['bill-renamed']);
    await database.query(`update quittance.unfinished set added_at = now() - interval '1 hour'`);
    await heartbeat();
  }
  expect(await ledger.list({ state: 'terminal-failure' })).toEqual([]);

  const [{ id }] = await database.query(`select id from quittance.operations where key = 'invoice-private'`);
  const rowsWith = () => database.query(`select from quittance.search_buckets where ${id} = any(ids)`);
  expect(await rowsWith()).not.toEqual([]);
  await ledger.erase({ keys: ['invoice-private'], workflow: 'render' }, BY);
  expect(await rowsWith()).toEqual([]);
  expect(await found('sqs-7')).toEqual(['order-7']);

  await database.query(`
    delete from quittance.operations where id < 40000;
    update quittance.search_segments set rewrite_at = now() where first_id = 1`);
  await heartbeat();
  expect(await database.query('select distinct last_id from quittance.search_buckets')).toHaveLength(2);
});
