import { confirmed, retryLater, skipped } from 'quittance';
import { expect, test } from 'vitest';
import { charging, inTurn, note, stage, step } from './stage.ts';

const INSERT = 'insert into notes (text) values ($1)';

test.each([
  [
    'run',
    (wait) =>
      (_, { tx }) =>
        note(tx, 'done').then(wait),
  ],
  [
    'runBatch',
    (wait) =>
      (_, { tx }) =>
        note(tx, 'done').then(wait),
  ],
  ['writes', (wait) => () => wait() ?? { text: INSERT, values: ['done'] }],
])('retryLater from %s rolls back, spends no attempt, and leaves the breaker closed', async (form, handlerFor) => {
  let tries = 0;
  const wait = () => (++tries <= 4 ? retryLater('2s', { reason: 'no parent' }) : undefined);
  const handler = step('child', { [form]: handlerFor(wait), retry: { attempts: 1 } });
  const shop = await stage(handler, { consumer: { breaker: { failures: 2, pause: '1h' } } });
  expect((await shop.deliver({ id: 'a' })).evidence).toMatchObject({ attempts: 0, reason: 'no parent' });
  await shop.advance('7s');
  expect(await shop.notes()).toEqual([]);
  await shop.advance('3s');
  expect([await shop.notes(), (await shop.evidence('child')).attempts]).toEqual([['done'], 1]);
});

test('retryLater from attempt asserts that no call was made', async () => {
  const shop = await stage(charging({ attempt: inTurn(retryLater('5s'), confirmed('ch_1')), retry: { attempts: 1 } }));
  expect((await shop.deliver({ id: 'a' })).evidence.state).toBe('received');
  await shop.advance('6s');
  expect(await shop.notes()).toEqual(['paid ch_1']);
});

test('retry.within bounds the waiting, and a wait of nothing does not spin', async () => {
  const [run, causes] = [inTurn(retryLater(0)), []];
  const onFailure = (_, { cause }) => void causes.push(cause);
  const shop = await stage(step('child', { run, onFailure, retry: { within: '3s' } }));
  await shop.deliver({ id: 'a' });
  await shop.advance('5s');
  expect([await shop.needs(), causes]).toEqual([['terminal-failure'], ['deadline']]);
  expect(run.calls.length).toBeLessThan(50);
});

test.each([
  [true, ['parent', 'child']],
  [false, []],
])('with releaseKey %s, the parent behind a child that waits for it leaves %j', async (releaseKey, expected) => {
  async function run({ id }, { tx }) {
    const isEarly = id === 'child' && (await tx.query('select from notes')).rowCount === 0;
    return isEarly ? retryLater('5s', { releaseKey }) : note(tx, id);
  }
  const shop = await stage(step('event', { run }));
  for (const id of ['child', 'parent']) await shop.deliver({ id }, { orderingKey: 'k' });
  await shop.advance('12s');
  expect(await shop.notes()).toEqual(expected);
});

test.each(['run', 'writes', 'runBatch'])('skipped with rest from %s ends the list on every delivery', async (form) => {
  const screen = inTurn(skipped('test order', { rest: true }), new Error('It ran again.'));
  const shop = await stage([step('record'), step('screen', { [form]: screen }), step('ship')]);
  for (let copy = 0; copy < 2; copy++) expect((await shop.deliver({ id: 'a' })).settlement).toBe('acked');
  expect([await shop.notes(), await shop.evidence('ship')]).toEqual([['record a'], undefined]);
});

test('an outbox entry is not published before deliverAt, nor is a later one of its key', async () => {
  async function run(_, { tx, outbox }) {
    const [{ deliverAt }] = (await tx.query(`select now() + interval '1 minute' as "deliverAt"`)).rows;
    await outbox.add('out', { body: 'first', orderingKey: 'k' });
    await outbox.add('out', { body: 'timed', orderingKey: 'k', deliverAt });
    await outbox.add('out', { body: 'behind', orderingKey: 'k' });
    await outbox.add('out', { body: 'overdue', deliverAt: new Date(0) });
  }
  const shop = await stage(step('remind', { run }));
  const published = () => shop.published('out').map(({ body }) => body);
  await shop.deliver({ id: 'a' });
  await shop.advance('58s');
  expect([published().sort(), await shop.needs()]).toEqual([['first', 'overdue'], []]);
  await shop.advance('5s');
  expect(published().slice(2)).toEqual(['timed', 'behind']);
});
