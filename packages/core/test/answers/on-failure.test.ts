import { confirmed, handled, notApplied, PermanentError } from 'quittance';
import { expect, test } from 'vitest';
import { aborted } from '../worker/shop.ts';
import { BY, CHARGE, charging, inTurn, note, stage, step } from './stage.ts';

const DECLINED = notApplied('declined', { retry: false, data: { code: 'stolen' } });
const cancel = (_, { cause }, { tx }) => note(tx, `cancelled: ${cause}`).then(() => handled('order cancelled'));

test('a handled failure is settled as compensated, stops the list, needs nobody, and stays so for a copy', async () => {
  const failures = [];
  const onFailure = (order, failure, context) => failures.push(failure) && cancel(order, failure, context);
  const shop = await stage([charging({ attempt: () => DECLINED, onFailure }), step('ship')]);
  for (let copy = 0; copy < 2; copy++) {
    expect(await shop.deliver({ id: 'a' })).toMatchObject({
      settlement: 'compensated',
      custody: undefined,
      evidence: {
        state: 'terminal-failure',
        effect: undefined,
        attempts: 1,
        onFailure: { handled: 'order cancelled' },
      },
    });
  }
  expect(failures).toEqual([{ cause: 'refusal', reason: 'declined', data: { code: 'stolen' } }]);
  expect([await shop.notes(), await shop.needs()]).toEqual([['cancelled: refusal'], []]);
});

test.each([
  ['error', 'a throw', () => Promise.reject(new Error('down'))],
  ['error', 'a PermanentError', () => Promise.reject(new PermanentError('no stock'))],
  ['cap', 'the cap', (_, { signal }) => aborted(signal)],
])('the cause is %s after %s, and the earlier results are at hand', async (cause, _, run) => {
  async function onFailure(_order, failure, { outbox, results }) {
    await outbox.add('out', { body: { cause: failure.cause, refund: results.charge } });
    return handled('refund requested');
  }
  const ship = step('ship', { run, onFailure, retry: { attempts: 1 }, lease: { cap: '5s' } });
  const shop = await stage([charging({ attempt: () => confirmed('ch_1', { fee: 30 }) }), ship]);
  await shop.send({ id: 'a' });
  await shop.advance('10s');
  expect(shop.published('out')).toMatchObject([{ body: { cause, refund: { id: 'ch_1', data: { fee: 30 } } } }]);
  expect(await shop.needs()).toEqual([]);
});

test('without handled it commits once and leaves a dead letter, and a redrive does not run it again', async () => {
  const attempt = inTurn(DECLINED, DECLINED, confirmed('ch_1'));
  const shop = await stage(charging({ attempt, onFailure: (_, __, { tx }) => note(tx, 'flagged') }));
  expect((await shop.deliver({ id: 'a' })).custody.cause).toBe('terminal-failure');
  for (let redrives = 0; redrives < 2; redrives++) {
    await shop.ledger.redrive(CHARGE, BY);
    await shop.advance('2s');
  }
  expect(await shop.notes()).toEqual(['flagged', 'paid ch_1']);
});

test('one that throws is rolled back and tried again with no new call, and in the end goes to a person', async () => {
  let tries = 0;
  const attempt = inTurn(DECLINED);
  const onFailure = (_, __, { tx }) => note(tx, 'half').then(() => Promise.reject(new Error(`try ${++tries}`)));
  const shop = await stage(charging({ attempt, onFailure, retry: { attempts: 1 } }));
  await shop.deliver({ id: 'a' });
  await shop.advance('20s');
  expect([await shop.notes(), await shop.needs(), attempt.calls.length]).toEqual([[], ['terminal-failure'], 1]);
  expect((await shop.evidence()).reason).toBe('onFailure failed: try 3');
});

test('it does not run while a call is in doubt, even once that is abandoned', async () => {
  const attempt = inTurn(new Error('socket hang up'), DECLINED);
  const shop = await stage(charging({ attempt, idempotencyWindow: '24h', onFailure: cancel }));
  await shop.deliver({ id: 'a' });
  await shop.advance('10s');
  expect(await shop.needs()).toEqual(['indeterminate']);
  await shop.ledger.resolve(CHARGE, { outcome: 'abandoned', ...BY });
  await shop.advance('2s');
  await shop.deliver({ id: 'a' });
  expect(await shop.notes()).toEqual([]);
});

test('it does not commit if the effect turns out to exist while it runs', async () => {
  async function onFailure(...args) {
    await shop.ledger.complete(CHARGE, confirmed('ch_1'));
    return cancel(...args);
  }
  const shop = await stage(charging({ attempt: () => DECLINED, onFailure }));
  await shop.deliver({ id: 'a' });
  await shop.advance('1m');
  expect([await shop.notes(), await shop.needs()]).toEqual([['paid ch_1'], ['contradiction']]);
});

test('a compensated operation is redriven only by a decision that says so', async () => {
  const shop = await stage(charging({ attempt: inTurn(DECLINED, confirmed('ch_1')), onFailure: cancel }));
  await shop.deliver({ id: 'a' });
  await expect(shop.ledger.redrive(CHARGE, BY)).rejects.toMatchObject({ code: 'COMPENSATED' });
  expect(await shop.ledger.redriveAll({ workflow: 'charge', key: 'a' }, BY)).toMatchObject({ done: 0 });
  expect((await shop.deliver({ id: 'a' })).settlement).toBe('compensated');

  await shop.ledger.redrive(CHARGE, { ...BY, compensated: true });
  expect((await shop.deliver({ id: 'a' })).settlement).toBe('acked');
  expect(await shop.notes()).toEqual(['cancelled: refusal', 'paid ch_1']);
});
