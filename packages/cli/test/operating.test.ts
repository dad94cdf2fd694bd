import { confirmed, createWorker, external, PermanentError } from 'quittance';
import { describe, expect, it } from 'vitest';
import { insert, openShop } from '../../core/test/worker/shop.ts';
import { fileOf, moduleOf, quittance, WHY } from './terminal.ts';

/** A running worker, with two dead letters, a charge in doubt, a conflict and a malformed message. */
async function troubled() {
  const shop = await openShop();
  const world = { mended: false, charges: [] };
  const record = shop.handler({
    owner: 'orders-team',
    run: (order, { tx }) =>
      order.bad && !world.mended ? Promise.reject(new PermanentError('no \u001b[2J stock')) : insert(tx, order),
  });
  const charge = external({
    workflow: 'charge',
    key: (order) => order.id,
    attempt(order) {
      world.charges.push(order.id);
      if (order.silent && !world.mended) throw new Error('timed out');
      return confirmed(`ch-${order.id}`);
    },
  });
  const worker = await shop.start([record, charge]);
  for (const body of [
    { id: 'ok' },
    { id: 'bad-1', bad: true },
    { id: 'bad-2', bad: true },
    { id: 'silent', silent: true },
    { id: 'ok', changed: true },
    '{',
  ]) {
    shop.send(body);
    await shop.drained();
  }
  // A settlement is recorded a moment after the broker has it.
  const unrecorded = `select from ${shop.ledger.schema}.deliveries where settled_at is null`;
  await expect.poll(async () => (await shop.ledger.query(unrecorded)).rowCount).toBe(0);
  const where = ['--worker', moduleOf(worker)];
  const run = (...args) => quittance(...args, ...where);
  const json = async (...args) => JSON.parse((await run(...args, '--json')).out);
  const settled = (causes) => expect.poll(shop.causes).toEqual(causes);
  return { ...shop, world, run, json, settled };
}

it('shows what is done, what waits and who is working', async () => {
  const { run, json } = await troubled();
  const status = await json('status');
  expect(status.workflows).toMatchObject([
    { workflow: 'charge', counts: { acknowledged: 1, 'effect-indeterminate': 1 }, oldestOpen: { key: 'silent' } },
    { workflow: 'record', counts: { 'terminal-failure': 2, conflicting: 1 } },
  ]);
  expect(status.needsPerson.map(({ cause, count }) => [cause, count])).toEqual([
    ['terminal-failure', 2],
    ['indeterminate', 1],
    ['conflict', 1],
    ['malformed', 1],
  ]);
  expect(await run('status', '--max-wait', '1h')).toMatchObject({
    code: 0,
    out: expect.stringMatching(/memory:orders +consuming .*acks are/),
  });
  expect(await run('status', '--max-wait', '1ms')).toMatchObject({
    code: 5,
    err: expect.stringContaining('terminal-failure'),
  });

  const keys = async (...args) => (await json('list', ...args)).items.map((item) => item.key ?? item.operation?.key);
  expect(await keys('--state', 'effect-indeterminate')).toEqual(['silent']);
  expect(await keys('--state', 'conflicting')).toEqual(['ok']);
  expect(await keys('--key', 'bad-')).toEqual(['bad-2', 'bad-1']);
  expect(await keys('--key', "%' or ''='")).toEqual([]);
  expect(await keys('--key', 'bad-', '--after', (await json('list', '--key', 'bad-', '--limit', '1')).next)).toEqual([
    'bad-1',
  ]);
  expect(await keys('waiting', '--owner', 'orders-team')).toEqual(['bad-1', 'bad-2', 'ok']);
  expect(await keys('waiting', '--older-than', '1h')).toEqual([]);
  const { out } = await run('list', 'waiting');
  expect(out).toContain('Ask the provider');
  expect(out).not.toContain('\u001b');
  expect(await run('list', 'outbox', '--cause', 'conflict')).toMatchObject({ code: 2 });
});

it('redrives in bulk after a dry run, records it, and repeats no unknown outcome', async () => {
  const { run, json, world, rows, settled, ledger } = await troubled();
  world.mended = true;
  expect(await run('redrive', ...WHY)).toMatchObject({ code: 2, err: expect.stringContaining('--all') });
  expect(await run('redrive', '--all')).toMatchObject({ code: 2, err: expect.stringContaining('--reason') });
  expect(await json('redrive', '--all', '--dry-run', ...WHY)).toMatchObject({ matched: 4, done: 0, dryRun: true });
  expect(await ledger.actions()).toEqual([]);

  expect(await json('redrive', '--all', ...WHY)).toMatchObject({ matched: 4, done: 4 });
  await expect
    .poll(async () => (await ledger.custody()).map(({ cause, dueAt }) => dueAt ?? cause))
    .toEqual(['indeterminate', 'conflict', 'malformed']);
  expect((await rows()).sort()).toEqual(['bad-1', 'bad-2', 'ok', 'silent']);
  expect(world.charges.sort()).toEqual(['bad-1', 'bad-2', 'ok', 'silent']);
  expect((await json('list', 'actions')).items).toMatchObject([
    { action: 'redrive', by: 'on-call', reason: 'it was mended', done: 4 },
  ]);

  expect(await json('discard', '--all', ...WHY)).toMatchObject({ matched: 2, done: 2 });
  expect(await run('discard', 'charge', 'silent', ...WHY)).toMatchObject({
    code: 3,
    err: expect.stringContaining('resolved first'),
  });
  await settled(['indeterminate']);
});

it('resolves one call as having happened, without calling again', async () => {
  const { run, world, inspect } = await troubled();
  expect(await run('resolve', 'charge', 'ok', '--not-happened', ...WHY)).toMatchObject({ code: 3 });
  expect(await run('resolve', 'charge', '--all', '--happened', 'ch-1', ...WHY)).toMatchObject({ code: 2 });
  expect(await run('resolve', 'charge', 'silent', '--happened', 'ch-found', ...WHY)).toMatchObject({ code: 0 });
  await expect
    .poll(() => inspect('silent', 'charge'))
    .toMatchObject({ state: 'acknowledged', effect: { id: 'ch-found' } });
  expect(world.charges).toEqual(['ok', 'silent']);
});

it('resolves in bulk as not having happened, and calls once more', async () => {
  const { run, json, world, stateOf } = await troubled();
  world.mended = true;
  expect(await run('resolve', 'charge', '--not-happened', ...WHY)).toMatchObject({ code: 2 });
  expect(
    await run('resolve', 'charge', 'silent', '--not-happened', '--as-of', '2020-01-01T00:00:00Z', ...WHY),
  ).toMatchObject({ code: 1, err: expect.stringContaining('since you looked') });
  expect(await json('resolve', 'charge', '--all', '--not-happened', ...WHY)).toMatchObject({ matched: 1, done: 1 });
  await expect.poll(() => stateOf('silent', 'charge')).toBe('acknowledged');
  expect(world.charges).toEqual(['ok', 'silent', 'silent']);
});

it('runs a conflict separately, one workflow at a time, and only once however often that is decided', async () => {
  const { run, ledger, world, rows, inspect, send, drained } = await troubled();
  const first = await inspect('ok');
  const waitsAt = () =>
    ledger.custody({ cause: 'conflict' }).then((all) => all.map(({ operation, dueAt }) => dueAt ?? operation.workflow));
  expect(await run('redrive', 'record', 'ok', ...WHY)).toMatchObject({
    code: 3,
    err: expect.stringContaining('--separately'),
  });
  for (const _copy of [1, 2]) {
    for (const [workflow, next] of [
      ['record', ['charge']],
      ['charge', []],
    ]) {
      expect(await run('redrive', workflow, 'ok', '--separately', ...WHY)).toMatchObject({ code: 0 });
      await expect.poll(waitsAt).toEqual(next);
    }
    send({ id: 'ok', changed: true });
    await drained();
  }
  expect((await rows()).filter((id) => id === 'ok')).toHaveLength(2);
  expect(world.charges.filter((id) => id === 'ok')).toHaveLength(2);
  expect((await ledger.list({ workflow: 'record', keyPrefix: 'ok' })).map(({ key }) => key)).toEqual([
    expect.stringMatching(/^ok#[\da-f]{16}$/),
    'ok',
  ]);
  expect(await inspect('ok')).toMatchObject({
    fingerprint: first.fingerprint,
    effect: first.effect,
    fence: first.fence,
  });
});

it('prunes on request, and redrives a retention gap only when that is asked for by name', async () => {
  const { run, json, ledger, send, drained, rows } = await troubled();
  await run('discard', '--all', ...WHY);
  await ledger.query(`update ${ledger.schema}.operations set retained_until = now() where key = 'ok'`);
  expect(await json('prune', 'record', '--dry-run', ...WHY)).toMatchObject({ done: 0, dryRun: true });
  await run('prune', ...WHY);
  expect(await ledger.list({ keyPrefix: 'ok' })).toEqual([]);
  expect(await ledger.actions({ limit: 1 })).toMatchObject([{ action: 'prune', by: 'on-call' }]);
  send({ id: 'ok' });
  await drained();
  expect(await json('redrive', '--consumer', 'memory:orders', '--dry-run', ...WHY)).toMatchObject({ matched: 1 });
  expect(await json('redrive', '--all', '--cause', 'retention-gap', ...WHY)).toMatchObject({ done: 1 });
  await expect.poll(async () => (await rows()).filter((id) => id === 'ok')).toHaveLength(2);
});

it("redrives a workflow's refused messages with it, but sweeps up nothing that a person has abandoned", async () => {
  const { run, json, ledger } = await troubled();
  await run('resolve', 'charge', 'silent', '--abandon', ...WHY);
  await expect
    .poll(() => ledger.custody({ key: 'silent', cause: 'terminal-failure', needsPerson: true }))
    .toHaveLength(1);
  expect(await json('redrive', 'charge', '--dry-run', ...WHY)).toMatchObject({ matched: 1 });
  expect(await json('redrive', 'charge', '--cause', 'malformed', '--dry-run', ...WHY)).toMatchObject({ matched: 1 });
  expect(await json('redrive', 'charge', 'silent', '--dry-run', ...WHY)).toMatchObject({ matched: 1 });
  expect(await json('discard', 'charge', '--cause', 'terminal-failure', '--dry-run')).toMatchObject({ matched: 0 });
  expect(await json('discard', 'charge', 'silent', '--dry-run')).toMatchObject({ matched: 1 });
  await expect(ledger.discard({ custodyId: '1' }, { by: 'ann', reason: 'try', dryRun: true })).rejects.toThrow(
    'dryRun',
  );
  expect(await run('redrive', 'chrage', '--all', ...WHY)).toMatchObject({ code: 3 });
});

it('pauses only what exists', async () => {
  const { run, json } = await troubled();
  expect(await run('pause', 'chrage', ...WHY)).toMatchObject({ code: 3, err: expect.stringContaining('"chrage"') });
  expect(await json('pause', 'charge', ...WHY)).toEqual({ changed: true });
  expect(await json('pause', 'charge', ...WHY)).toEqual({ changed: false });
  expect((await run('status')).out).toMatch(/workflow charge +on-call .* it was mended/);
  expect(await json('resume', 'charge', ...WHY)).toEqual({ changed: true });
});

describe('a file of messages', () => {
  const input = () => fileOf('orders.jsonl', '\uFEFF{"id":"a"}\r\n\r\n{"id":"a"}\r\nnot json\r\n');

  it('is sent to the source, or not at all if a line has no ordering key', async () => {
    const shop = await openShop();
    const file = moduleOf(createWorker(shop.optionsFor(shop.handler())));
    expect(await quittance('send', file, '--input', input(), '--ordering-key', 'id')).toMatchObject({
      code: 1,
      err: expect.stringContaining('Line 4'),
    });
    expect(await quittance('send', file, '--input', input(), '--header', 'version=1')).toMatchObject({
      code: 0,
      out: '3 messages sent to "memory:orders".\n',
    });
    await shop.start(shop.handler({ accepts: [1] }));
    await shop.drained();
    expect([await shop.rows(), await shop.causes()]).toEqual([['a'], ['malformed']]);
  });

  it("is run by dev, without the worker's own ledger and broker", async () => {
    const shop = await openShop();
    Reflect.set(globalThis, 'forDev', { createWorker, handler: shop.handler() });
    const file = fileOf(
      'worker.ts',
      `import { postgresLedger } from 'quittance/postgres';
       import { sqsSource } from 'quittance/sqs';
       import { confluentPublisher } from 'quittance/confluent';
       const { createWorker, handler } = globalThis.forDev;
       export default createWorker({ ledger: postgresLedger({}), consumers: [{ source: sqsSource({}), handler }],
                                     destinations: { receipts: confluentPublisher({}) } });`,
    );
    const setup = fileOf('schema.sql', 'create table orders (id text);');
    const { code, out, err } = await quittance('dev', file, '--input', input(), '--setup', setup, '--json');
    expect({ code, err }).toEqual({ code: 0, err: expect.stringContaining('line 4 needs a person (malformed)') });
    expect(JSON.parse(out)).toMatchObject({ finished: true, workflows: [{ counts: { acknowledged: 1 } }] });
  });
});
