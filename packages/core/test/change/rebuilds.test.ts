import { confirmed, handled, PermanentError, skipped } from 'quittance';
import { expect, it, vi } from 'vitest';
import { BY, charging, inTurn, note, stage, step } from '../answers/stage.ts';

const PROJECT = { workflow: 'project' };
const TARGET = { workflows: ['project'], reset: "delete from notes where text like 'project%'" };

async function rebuild({ ledger, advance }, target = TARGET) {
  await ledger.pause(PROJECT, BY);
  await advance('6s');
  await ledger.rebuild(target, BY);
  await ledger.resume(PROJECT, BY);
  await advance('6s');
}

const statement = (id) => ({ text: 'insert into notes (text) values ($1)', values: [`project ${id}`] });
const FORMS = {
  run: ({ id }, { tx, outbox }) => Promise.all([tx.query(statement(id)), outbox.add('out', { body: id })]),
  writes: ({ id }, { outbox }) => outbox.add('out', { body: id }).then(() => statement(id)),
  runBatch: (batch, { tx, outbox }) =>
    Promise.all(batch.flatMap(({ id }) => [tx.query(statement(id)), outbox.add('out', { body: id })])),
};

it.each(Object.keys(FORMS))('runs %s once more for each key, and repeats no call and no publication', async (form) => {
  const attempt = inTurn(confirmed('ch'));
  const shop = await stage([step('project', { [form]: FORMS[form] }), charging({ attempt, record: undefined })]);
  for (const id of 'ab') await shop.deliver({ id }, { id });
  await rebuild(shop);
  expect(await shop.notes()).toEqual([]);

  expect(await shop.deliver({ id: 'a', other: true })).toMatchObject({ custody: { cause: 'conflict' } });
  await Promise.all([...'acbab'].map((id) => shop.deliver({ id }, { id })));
  await shop.advance('5s');
  expect((await shop.notes()).sort()).toEqual(['project a', 'project b', 'project c']);
  expect([shop.published('out').map(({ body }) => body), attempt.calls.length]).toEqual([['a', 'b', 'c'], 3]);
  expect((await shop.ledger.query('select from quittance.outbox')).rowCount).toBe(3);
  expect((await shop.evidence('project')).history.map(({ kind }) => kind)).toContain('rebuilt');
});

it.each([
  ['tombstone', undefined],
  ['watermark', () => '2020-01-01T00:00:00Z'],
])('rebuilds what was pruned to a %s or imported, once, and not what was erased', async (_, occurredAt) => {
  const shop = await stage(step('project', { run: FORMS.run, retention: '2h', occurredAt }));
  for (const id of ['pruned', 'erased']) await shop.deliver({ id });
  await shop.ledger.erase({ keys: ['erased'] }, BY);
  await shop.ledger.import({ ...PROJECT, keys: ['imported'] }, BY);
  await shop.advance('3h');
  await rebuild(shop);
  for (const id of ['pruned', 'erased', 'imported']) await shop.deliver({ id });
  await shop.advance('3h');
  for (const id of ['pruned', 'imported']) await shop.deliver({ id });

  expect([await shop.notes(), await shop.needs()]).toEqual([['project pruned', 'project imported'], ['retention-gap']]);
  expect(shop.published('out')).toHaveLength(2);
  expect((await shop.ledger.status()).rebuilds).toMatchObject([PROJECT]);
  expect(await shop.ledger.finishRebuild({ workflows: ['project'] }, BY)).toBe(true);
  await shop.advance('3h');
  expect(await shop.ledger.list()).toEqual([]);
});

it.each([{ keys: ['pruned', 'imported'] }, { workflow: 'project' }, {}])(
  'brings back no pruned or imported key of the erasure %j',
  async (filter) => {
    const shop = await stage(step('project', { tenant: 'acme', retention: '2h' }));
    await shop.deliver({ id: 'pruned' });
    await shop.ledger.import({ ...PROJECT, tenant: 'acme', keys: ['imported'] }, BY);
    await shop.advance('3h');
    await shop.ledger.erase({ tenant: 'acme', ...filter }, BY);
    await rebuild(shop);
    for (const id of ['pruned', 'imported', 'new']) await shop.deliver({ id });
    expect(await shop.notes()).toEqual(['project new']);
  },
);

it('holds what was pruned after a discard, and rebuilds what had ended its list or waited as a gap', async () => {
  let isReplay = false;
  async function run({ id }, context) {
    if (id === 'discarded' && !isReplay) throw new PermanentError('No.');
    await FORMS.run({ id }, context);
    return isReplay ? undefined : skipped('A test order.', { rest: true });
  }
  const shop = await stage([
    step('project', { run, retention: '2h', occurredAt: () => '2020-01-01T00:00:00Z' }),
    step('later'),
  ]);
  for (const id of ['discarded', 'ended', 'gap']) await shop.deliver({ id });
  await shop.ledger.discardAll({ cause: 'terminal-failure' }, BY);
  await shop.advance('3h');
  await shop.deliver({ id: 'gap' });
  isReplay = true;
  await rebuild(shop);
  for (const id of ['discarded', 'ended']) await shop.deliver({ id });
  expect([await shop.notes(), await shop.needs()]).toEqual([['project gap', 'project ended'], ['retention-gap']]);
  expect(shop.published('out')).toHaveLength(2);
});

it('does not start while a message below the watermark waits for a person, who can have it published', async () => {
  const shop = await stage(
    step('project', { run: FORMS.run, retention: '2h', occurredAt: () => '2020-01-01T00:00:00Z' }),
  );
  await shop.deliver({ id: 'pruned' });
  await shop.advance('3h');
  expect(await shop.deliver({ id: 'late' })).toMatchObject({ custody: { cause: 'retention-gap' } });
  await expect(rebuild(shop)).rejects.toThrow('retention gap');

  await shop.ledger.redriveAll({ cause: 'retention-gap' }, BY);
  await expect(shop.ledger.rebuild(TARGET, BY)).rejects.toThrow('retention gap');
  await shop.ledger.resume(PROJECT, BY);
  await shop.advance('10s');
  await rebuild(shop);
  for (const id of ['pruned', 'late']) await shop.deliver({ id });
  expect(await shop.notes()).toEqual(['project pruned', 'project late']);
  expect(shop.published('out').map(({ body }) => body)).toEqual(['pruned', 'late']);
});

it('runs no onFailure, and no step that the first run had skipped', async () => {
  let isReplay = false;
  const onFailure = vi.fn(() => handled('Refunded.'));
  async function run({ id }, { tx }) {
    if (isReplay && id === 'fails') throw new PermanentError('No.');
    await note(tx, `project ${id}`);
    return isReplay ? undefined : skipped('A test order.', { rest: true });
  }
  const shop = await stage([step('project', { run, onFailure }), step('later')]);
  for (const id of ['skips', 'fails']) await shop.deliver({ id });
  await rebuild(shop);
  isReplay = true;
  for (const id of ['skips', 'fails']) await shop.deliver({ id });
  expect([await shop.notes(), await shop.needs()]).toEqual([['project skips'], ['terminal-failure']]);
  expect(onFailure).not.toHaveBeenCalled();
});

it('refuses an external workflow, one that is being consumed, a second start, and a reset that fails', async () => {
  const shop = await stage([step('project'), charging({ attempt: () => confirmed(1), record: undefined })]);
  const { ledger } = shop;
  await shop.deliver({ id: 'a' });
  await expect(ledger.rebuild({ ...TARGET, workflows: ['charge'] }, BY)).rejects.toThrow('external handler');
  await expect(ledger.rebuild(TARGET, BY)).rejects.toThrow('is being consumed');
  await ledger.pause(PROJECT, BY);
  await shop.advance('6s');
  await expect(ledger.rebuild({ ...TARGET, reset: [TARGET.reset, 'truncate absent'] }, BY)).rejects.toThrow(
    'the reset failed: relation "absent" does not exist',
  );
  expect([await shop.notes(), (await ledger.status()).rebuilds]).toEqual([['project a'], undefined]);
  await expect(ledger.rebuild({ ...TARGET, tenant: 'acme' }, BY)).rejects.toThrow('never had that tenant');
  const commitMeanwhile = 'update quittance.operations set effect_at = clock_timestamp()';
  await expect(ledger.rebuild({ ...TARGET, reset: commitMeanwhile }, BY)).rejects.toThrow('during the reset');
  await ledger.rebuild(TARGET, BY);
  await expect(ledger.rebuild(TARGET, BY)).rejects.toThrow('being rebuilt already');
  await expect(ledger.import({ ...PROJECT, keys: ['b'] }, BY)).rejects.toThrow('being rebuilt');
  const move = () => ledger.move(PROJECT, { workflow: 'renamed' }, { ...BY, finished: true });
  await expect(move()).rejects.toThrow('being rebuilt');
  await ledger.finishRebuild({ workflows: ['project'] }, BY);
  await move();
  await expect(ledger.rebuild(TARGET, BY)).rejects.toThrow('moved to "renamed"');
});
