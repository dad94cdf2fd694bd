import { confirmed, PermanentError } from 'quittance';
import { expect, it, vi } from 'vitest';
import { BY, charging, inTurn, note, stage, step } from '../answers/stage.ts';

it('acknowledges the messages of imported keys without running them, whatever the payload', async () => {
  const attempt = inTurn(confirmed('ch_1'));
  const shop = await stage([step('record'), charging({ attempt })]);
  async function* keys() {
    yield* ['a', 7, 2n ** 60n, 'a'];
  }
  for (const workflow of ['record', 'charge'])
    expect(await shop.ledger.import({ workflow, keys: keys() }, BY)).toEqual({ matched: 4, done: 3, open: 0 });

  for (const message of [{ id: 'a' }, { id: 'a', total: 5 }, { id: 7 }, `{"id":${2n ** 60n}}`, { id: 'new' }])
    expect(await shop.deliver(message)).toMatchObject({ settlement: 'acked' });
  expect([await shop.notes(), attempt.calls.length]).toEqual([['record new', 'paid ch_1'], 1]);
  expect(await shop.evidence()).toMatchObject({ effect: { id: 'imported' }, conflicts: [], calls: [] });
  expect(await shop.ledger.import({ workflow: 'record', keys: ['a', 'b'] }, BY)).toMatchObject({ done: 1 });
  expect((await shop.ledger.actions())[0]).toMatchObject({ action: 'import', by: 'on-call', done: 1 });
});

it('still knows an imported key after its operation has been pruned', async () => {
  const shop = await stage(step('record', { retention: '2h' }));
  await shop.ledger.import({ workflow: 'record', keys: ['a'] }, BY);
  await shop.deliver({ id: 'a' });
  await shop.advance('3h');
  expect(await shop.evidence('record')).toBeUndefined();
  expect(await shop.deliver({ id: 'a' })).toMatchObject({ settlement: 'acked' });
  expect(await shop.notes()).toEqual([]);
});

it('keeps tenants apart, and holds a message whose key was imported with no tenant', async () => {
  const shop = await stage(step('record', { tenant: ({ shop }) => shop }));
  await shop.ledger.import({ workflow: 'record', tenant: 'x', keys: ['a', { key: 'b', tenant: 'y' }] }, BY);
  await shop.ledger.import({ workflow: 'record', keys: ['c'] }, BY);
  for (const [id, tenant] of ['ax', 'by', 'ay']) await shop.deliver({ id, shop: tenant });
  expect((await shop.deliver({ id: 'c', shop: 'x' })).custody).toMatchObject({
    cause: 'retention-gap',
    reason: expect.stringContaining('imported with no tenant'),
  });
  expect(await shop.notes()).toEqual(['record a']);
});

it('finishes an operation that failed here and was handled there, but not one whose call is in doubt', async () => {
  const run = (_, { tx }) => note(tx, 'run').then(() => Promise.reject(new PermanentError('No.')));
  const shop = await stage([
    charging({ attempt: ({ id }) => (id === 'a' ? confirmed(1) : null) }),
    step('ship', { run }),
  ]);
  await shop.deliver({ id: 'a' });
  await shop.deliver({ id: 'b' });
  expect(await shop.ledger.import({ workflow: 'ship', keys: ['a'] }, BY)).toMatchObject({ open: 0 });
  expect(await shop.ledger.import({ workflow: 'charge', keys: ['a', 'b'] }, BY)).toMatchObject({ open: 1 });
  await shop.advance('5s');
  expect([await shop.needs(), await shop.notes()]).toEqual([['indeterminate'], ['paid 1']]);
  expect(await shop.evidence('ship')).toMatchObject({ state: 'acknowledged', effect: { id: 'imported' } });
});

it('imports for a whole list at once, so that a dead letter which it ends makes no call', async () => {
  const attempt = inTurn(confirmed('ch_1'));
  const shop = await stage([step('record', { run: inTurn(new PermanentError('No.')) }), charging({ attempt })]);
  await shop.deliver({ id: 'a' });
  expect(await shop.ledger.import({ workflow: ['record', 'charge'], keys: ['a'] }, BY)).toMatchObject({ done: 2 });
  await shop.advance('5s');
  expect([attempt.calls, await shop.ledger.custody()]).toEqual([[], []]);
});

it.each([false, true])('ends a gap whose key is then imported rightly (redriven too: %s)', async (isRedriven) => {
  const attempt = inTurn(confirmed('ch_1'));
  const { ledger, deliver, advance } = await stage(charging({ attempt, tenant: () => 'acme' }));
  await ledger.import({ workflow: 'charge', keys: ['a'] }, BY);
  await deliver({ id: 'a' });
  await ledger.pause({ workflow: 'charge' }, BY);
  await advance('6s');
  if (isRedriven) await ledger.redriveAll({ cause: 'retention-gap' }, BY);
  await ledger.import({ workflow: 'charge', tenant: 'acme', keys: ['a'] }, BY);
  await ledger.resume({ workflow: 'charge' }, BY);
  await advance('10s');
  expect([attempt.calls, await ledger.custody()]).toEqual([[], []]);
});

it('reads keys a batch at a time, with progress, and names the place of a bad one', async () => {
  const { ledger } = await stage(step('record'));
  let read = 0;
  function* keys() {
    while (read < 5_000) yield `k-${read++}`;
    yield '';
  }
  const ahead = [];
  const onProgress = vi.fn(({ matched }) => ahead.push(read - matched));
  await expect(ledger.import({ workflow: 'record', keys: keys() }, { ...BY, onProgress })).rejects.toThrow(
    'keys[5000] is empty',
  );
  expect(ahead).toEqual([0, 0]);
  await expect(ledger.import({ workflow: 'record', keys: 'abc' }, BY)).rejects.toThrow('must be a list');
  await expect(ledger.import({ workflow: 'record', keys: [1.5] }, BY)).rejects.toThrow('whole number');
});
