import { absent, confirmed, handled, notApplied, pending, route } from 'quittance';
import { expect, test } from 'vitest';
import { BY, CHARGE, charging, inTurn, note, stage, step } from './stage.ts';

const PENDING = pending('ch_1', { within: '10m' });
const DECLINED = notApplied('declined', { retry: false });
const cancel = (_, { reason }, { tx }) => note(tx, `cancelled: ${reason}`).then(() => handled('cancelled'));

test('a pending call holds the list and its key, is never made again, and goes on with what a lookup finds', async () => {
  const attempt = inTurn(PENDING, confirmed('ch_2'));
  const lookup = inTurn(absent(), new Error('down'), PENDING, absent(), confirmed('ch_1'));
  const trusting = { idempotencyWindow: '24h', absentAfter: 1, lease: { cap: '1s' }, lookups: 1 };
  const shop = await stage([charging({ attempt, lookup, ...trusting }), step('ship')]);
  expect(await shop.deliver({ id: 'a' }, { orderingKey: 'k' })).toMatchObject({
    settlement: 'handed-over',
    custody: { cause: 'pending' },
    evidence: { state: 'pending-effect', effect: undefined, calls: [{ pending: { id: 'ch_1' } }] },
  });
  await shop.deliver({ id: 'b' }, { orderingKey: 'k' });
  expect([await shop.notes(), await shop.needs()]).toEqual([[], []]);

  await shop.advance('1m');
  expect(await shop.notes()).toEqual(['paid ch_1', 'ship a', 'paid ch_2', 'ship b']);
  expect(await shop.evidence()).toMatchObject({ state: 'acknowledged', calls: [{ answer: { from: 'lookup' } }] });
});

test('after within a person decides, a redrive makes no call, and a completion still ends it', async () => {
  const attempt = inTurn(PENDING);
  const shop = await stage(charging({ attempt, idempotencyWindow: '24h' }));
  await shop.deliver({ id: 'a' });
  await expect(shop.ledger.resolve(CHARGE, { outcome: 'not-happened', ...BY })).rejects.toThrow('pending there');
  await shop.advance('9m');
  expect(await shop.needs()).toEqual([]);
  await shop.advance('2m');
  await shop.ledger.redrive(CHARGE, BY);
  await shop.advance('5s');
  expect([await shop.needs(), (await shop.evidence()).state]).toEqual([['indeterminate'], 'effect-indeterminate']);

  await shop.ledger.complete(CHARGE, confirmed('ch_1'));
  await shop.advance('2s');
  expect([await shop.notes(), await shop.needs(), attempt.calls.length]).toEqual([['paid ch_1'], [], 1]);
});

test.each([
  ['a success', confirmed('ch_1'), 'paid ch_1'],
  ['a refusal', DECLINED, 'cancelled: declined'],
])('%s may come before the pending answer is stored, and again afterwards', async (_, answer, expected) => {
  let calls = 0;
  async function attempt() {
    calls++;
    await shop.ledger.complete(CHARGE, answer);
    return PENDING;
  }
  const shop = await stage(charging({ attempt, onFailure: cancel }));
  await shop.deliver({ id: 'a' });
  await shop.advance('1s');
  await shop.ledger.complete(CHARGE, answer);
  await shop.advance('2s');
  expect([await shop.notes(), await shop.needs(), await shop.ledger.custody(), calls]).toEqual([[expected], [], [], 1]);
});

test.each([
  ['another id', confirmed('ch_1'), confirmed('ch_2'), 'paid ch_1'],
  ['a refusal after a success', confirmed('ch_1'), DECLINED, 'paid ch_1'],
  ['a success after a refusal', DECLINED, confirmed('ch_1'), 'cancelled: declined'],
])('%s is a contradiction for a person, and undoes nothing', async (_, first, second, expected) => {
  const shop = await stage(charging({ attempt: () => PENDING, onFailure: cancel }));
  await shop.deliver({ id: 'a' });
  for (const answer of [first, second, second]) {
    await shop.ledger.complete(CHARGE, answer);
    await shop.advance('2s');
  }
  expect(await shop.notes()).toEqual([expected]);
  expect(await shop.ledger.incidents()).toMatchObject([{ cause: 'contradiction' }]);
});

test('a copy of an earlier refusal does not answer the next call, and a person is told', async () => {
  const attempt = inTurn(PENDING, pending('ch_2', { within: '10m' }));
  const shop = await stage(charging({ attempt }));
  await shop.deliver({ id: 'a' });
  for (let copy = 0; copy < 2; copy++) {
    await shop.ledger.complete(CHARGE, notApplied('bank was down', { newKey: true }));
    await shop.advance('3s');
  }
  expect([attempt.calls.length, attempt.keys(), (await shop.evidence()).state]).toEqual([2, 2, 'pending-effect']);
  expect(await shop.ledger.incidents()).toMatchObject([{ reason: expect.stringContaining('about an earlier call') }]);
});

test('a completion settles an unknown outcome too, and is refused for a call that was never made', async () => {
  const shop = await stage(charging({ attempt: inTurn(new Error('socket hang up')) }));
  await expect(shop.ledger.complete(CHARGE, confirmed('ch_1'))).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await shop.deliver({ id: 'a' });
  for (const wrong of [{ idempotencyKey: 'another' }, { tenant: 'acme' }, { key: 'a\0' }]) {
    const completing = shop.ledger.complete({ ...CHARGE, ...wrong }, confirmed('ch_1'));
    await expect(completing).rejects.toMatchObject({ code: 'NOT_FOUND' });
  }
  await expect(shop.ledger.complete(CHARGE, { outcome: 'confirmed', id: 'x' })).rejects.toThrow('confirmed(id) or');

  await shop.ledger.complete(CHARGE, confirmed('ch_1'));
  await shop.advance('2s');
  expect([await shop.notes(), await shop.needs()]).toEqual([['paid ch_1'], []]);
});

test.each(['run', 'runBatch'])(
  "a completion from %s commits with that handler's transaction, or not at all",
  async (form) => {
    let tries = 0;
    async function hear(_, { complete }) {
      await complete(CHARGE, confirmed('ch_1'));
      if (++tries === 1) throw new Error('Not this time.');
    }
    const to = {
      order: charging({ attempt: () => PENDING }),
      event: step('hear', { [form]: hear, retry: { delay: '20s' } }),
    };
    const shop = await stage(route({ by: 'type', to, otherwise: 'dead-letter' }));
    await shop.deliver({ type: 'order', id: 'a' });
    await shop.deliver({ type: 'event', id: 'e' });
    await shop.advance('5s');
    expect((await shop.evidence()).calls).toMatchObject([{ answer: undefined }]);

    await shop.advance('20s');
    expect(await shop.notes()).toEqual(['paid ch_1']);
    expect((await shop.evidence('hear', 'e')).effect.skipped).toBeUndefined();
  },
);

test('a completion that is not awaited, and has no call, fails its handler', async () => {
  const shop = await stage(step('hear', { run: (_, { complete }) => void complete(CHARGE, confirmed('ch_1')) }));
  const { evidence } = await shop.deliver({ id: 'e' });
  expect(evidence).toMatchObject({ effect: undefined, reason: expect.stringContaining('Nothing was completed') });
});
