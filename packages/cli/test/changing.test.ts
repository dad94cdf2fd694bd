import { expect, it } from 'vitest';
import { backUp, charging, inDoubt, insert, needs, openShop, provider } from '../../core/test/change/scene.ts';
import { commandsOn, moduleOf, quittance, WHY } from './terminal.ts';

/** A stopped worker, whose consumer has left a retry for `a` in custody. */
async function withRetry(consumer = {}) {
  const shop = await openShop();
  const run = (order, { tx, attemptNumber }) =>
    attemptNumber === 1 ? Promise.reject(new Error('Not now.')) : insert(tx, order);
  const handler = shop.handler({ run, retry: { delay: () => '10m' } });
  const worker = await shop.start(handler, consumer);
  shop.send({ id: 'a' }, { orderingKey: 'a' });
  await shop.drained();
  await worker.stop();
  return { shop, handler, ...commandsOn(shop) };
}

it("leads from status to a renamed consumer's custody, moves it, and runs its retry now", async () => {
  const { shop, handler, run, json } = await withRetry({ name: 'old' });
  await shop.start(handler, { name: 'new' });
  const next = 'quittance list waiting --cause unserved';
  expect(await run('status', '--max-wait', '1ms')).toMatchObject({
    code: 5,
    out: expect.stringContaining(next),
    err: expect.stringContaining(next),
  });
  expect((await run(...next.split(' ').slice(1))).out).toMatch(/retry, unserved +old .* a person.*quittance move/s);

  const move = ['move', '--consumer', 'old', '--to-consumer', 'new'];
  expect(await json(...move, '--dry-run')).toEqual({ matched: 1, done: 0, dryRun: true });
  expect(await json(...move, ...WHY)).toEqual({ matched: 1, done: 1, dryRun: false });
  expect(await needs(shop)).toEqual([]);
  await run('redrive', 'record', 'a', ...WHY);
  await expect.poll(shop.rows).toEqual(['a']);
  expect((await json('list', 'actions')).items).toMatchObject([
    { action: 'redrive' },
    { action: 'move', by: 'on-call' },
  ]);
});

it('moves a charge in doubt to its new workflow and tenant, where it is recorded once', async () => {
  const { shop, payments, charge } = await inDoubt();
  const { run } = commandsOn(shop);
  await shop.start(charge({ workflow: 'pay', tenant: () => 'acme' }));
  const to = ['--to-workflow', 'pay', '--to-tenant', 'acme', ...WHY];
  expect((await run('move', 'record', 'b', ...to)).code).toBe(3);
  expect((await run('move', 'record', 'a', ...to)).out).toBe('1 operation moved, of 1 that matched.\n');
  await run('resolve', 'pay', 'a', '--tenant', 'acme', '--happened', 'ch_1', ...WHY);
  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(payments.charges).toHaveLength(1);
});

it('moves unfinished work to a name that may have run only with --allow-repeats', async () => {
  const { shop } = await inDoubt();
  const { run } = commandsOn(shop);
  await shop.ledger.import({ workflow: 'pay', keys: ['a'] }, { by: 'ana', reason: 'From the old system' });
  const move = ['move', 'record', '--to-workflow', 'pay', ...WHY];
  expect(await run(...move)).toMatchObject({ code: 4, err: expect.stringContaining('add --allow-repeats') });
  expect(await run(...move, '--allow-repeats')).toMatchObject({ code: 0 });
  expect(await shop.ledger.inspect({ workflow: 'pay', key: 'a' })).toMatchObject({ state: 'effect-indeterminate' });
});

it('moves finished work only when asked, and says when its new name is taken', async () => {
  const shop = await openShop();
  const { run, json } = commandsOn(shop);
  await shop.start([shop.handler(), shop.handler({ workflow: 'other' })]);
  shop.send({ id: 'a' });
  await shop.drained();
  expect(await json('move', 'record', '--to-workflow', 'new', ...WHY)).toMatchObject({ matched: 0 });
  expect(await run('move', 'record', '--to-workflow', 'other', '--finished', ...WHY)).toMatchObject({
    code: 4,
    err: expect.stringContaining('1 operation stayed'),
  });
  expect(await json('move', 'record', '--to-workflow', 'new', '--finished', ...WHY)).toMatchObject({ done: 1 });
});

it.each([
  [['move', 'record'], 2, 'Name a workflow with --to-workflow'],
  [['move', 'record', '--to-consumer', 'new'], 2, 'or a --consumer with --to-consumer'],
  [['move', 'record', '--to-key', 'b'], 2, '--to-key is for one operation'],
  [['move', 'record', '--to-workflow', ''], 1, 'quittance: --to-workflow '],
  [['move', 'recrod', '--to-workflow', 'new'], 3, '"recrod"'],
  [['dismiss', '7'], 1, 'The id must be that of an incident from `quittance list incidents`'],
  [['dismiss', 'anomaly-1', '--nothing-lost'], 1, '--nothing-lost is only for lost commits'],
  [['dismiss', 'loss-1'], 3, '"loss-1" cannot be dismissed'],
  [['discard', '--id', 'x'], 1, 'quittance: --id '],
  [['declare-loss'], 2, '--since'],
  [['declare-loss', '--since', '2999-01-01T00:00:00Z'], 1, 'quittance: --since must be'],
])("refuses %j in the command's words", async (args, code, words) => {
  const { run } = commandsOn(await openShop());
  expect(await run(...args, ...WHY)).toMatchObject({ code, err: expect.stringContaining(words) });
});

it('shows the span of lost commits until it is dismissed', async () => {
  const shop = await openShop();
  const { run, json } = commandsOn(shop);
  await (await shop.start()).stop();
  await (await backUp(shop))();
  await shop.start();
  const [{ id, since, until }] = (await json('status')).lostCommits;
  expect((await run('status')).out).toMatch(new RegExp(`${id} +${since} +${until}`));
  expect((await run('list', 'incidents')).out).toContain(`${since} to ${until}`);
  expect((await json('list', 'incidents', '--cause', 'late-write')).items).toEqual([]);
  expect(await json('dismiss', id, '--nothing-lost', ...WHY)).toEqual({ dismissed: [id] });
  expect(await needs(shop)).toEqual([]);
});

it('declares a loss, and says at its dismissal what is still suspected', async () => {
  const { run, json } = commandsOn(await openShop());
  const since = '2020-01-31T03:15:00.000Z';
  expect((await run('declare-loss', '--since', since, ...WHY)).out).toContain(`loss-1 is on record, from ${since} to `);
  expect((await json('status')).lostCommits).toMatchObject([{ id: 'loss-1', since }]);
  expect((await run('dismiss', 'loss-1', ...WHY)).out).toContain('quittance dismiss loss-1 --nothing-lost');
});

it('answers a retention gap with --already-done, so that only the next step runs', async () => {
  const shop = await openShop();
  const first = await shop.start();
  shop.send({ id: 'a' });
  await shop.drained();
  await first.stop();
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now() - interval '1 hour'`);
  await shop.ledger.prune();
  await shop.start([
    shop.handler(),
    shop.handler({ workflow: 'ship', run: (_, { tx }) => insert(tx, { id: 'sent' }) }),
  ]);
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['retention-gap']);
  await commandsOn(shop).run('redrive', '--all', '--already-done', ...WHY);
  await expect.poll(shop.rows).toEqual(['a', 'sent']);
});

it('abandons an effect whose record cannot succeed, and takes no other answer for it', async () => {
  const shop = await openShop();
  const { run } = commandsOn(shop);
  const record = () => Promise.reject(new Error('No such table.'));
  await shop.start(charging({ attempt: provider().attempt, record, retry: { attempts: 1 } }));
  shop.send({ id: 'a' });
  await expect.poll(shop.causes).toEqual(['unrecorded']);
  expect((await run('resolve', 'record', 'a', '--not-happened', ...WHY)).code).toBe(3);
  expect((await run('resolve', 'record', 'a', '--abandon', ...WHY)).code).toBe(0);
  expect(await shop.stateOf('a')).toBe('terminal-failure');
});

it('finalizes an upgrade only when asked, also in the printed SQL', async () => {
  const { shop, run } = await withRetry();
  const { ledger } = shop;
  const undo = `delete from ${ledger.schema}.migrations where version = 5;
                alter table ${ledger.schema}.workers drop constraint this_worker_needs_an_upgrade`;
  const move = () => run('move', 'record', '--to-workflow', 'new', '--dry-run');
  const printed = async (...flags) =>
    ledger.query((await quittance('migrate', '--print', '--schema', ledger.schema, ...flags)).out);

  for (const migrate of [(...flags) => run('migrate', ...flags), printed]) {
    await ledger.query(undo);
    await migrate();
    expect((await move()).err).toContain('--finalize');
    await migrate('--finalize');
    expect((await move()).code).toBe(0);
  }
});

it('says at a stop how much is left in custody, and still exits with 0', async () => {
  const stopped = { aborted: 0, unsettled: 0, inCustody: 4 };
  const file = moduleOf({ start() {}, stop() {}, run: async () => stopped });
  const { code, out, err } = await quittance('run', file, '--json');
  expect([code, JSON.parse(out)]).toEqual([0, stopped]);
  expect(err).toMatch(/4 messages.*quittance return/);
});

it('warns of a new name that no live worker has, and of finished work that a move leaves', async () => {
  const { shop, handler, run } = await withRetry({ name: 'old' });
  await shop.start(handler, { name: 'new' });
  const cautions = async (...args) => (await run('move', ...args, '--dry-run')).err;
  expect(await cautions('--consumer', 'old', '--to-consumer', 'nwe')).toMatch(/No live worker has "nwe".*"new"/);
  expect(await cautions('--consumer', 'old', '--to-consumer', 'new')).toBe('');

  await run('move', '--consumer', 'old', '--to-consumer', 'new', ...WHY);
  await run('redrive', 'record', 'a', ...WHY);
  await expect.poll(shop.causes).toEqual([]);
  expect(await cautions('record', '--to-tenant', 'acme')).toMatch(/leaves 1 finished operation .*--finished/);
  expect(await cautions('record', '--to-tenant', 'acme', '--finished')).toBe('');
});

it('names a person, and no worker, for an effect that the deployed code cannot record', async () => {
  const { shop, charge } = await inDoubt();
  const { run, json } = commandsOn(shop);
  await shop.start(charge({ tenant: () => 'acme' }));
  await run('resolve', 'record', 'a', '--happened', 'ch_1', ...WHY);
  await expect.poll(shop.causes).toEqual(['unrouted']);
  expect((await json('explain', 'record', 'a')).statement.next).toEqual([expect.stringMatching(/^A person.*move it/)]);
});
