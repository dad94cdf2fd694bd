import { confirmed, handled, notApplied, PermanentError, retryLater, skipped } from 'quittance';
import { expect, test } from 'vitest';
import { checkBinding } from '../../src/custody/binding.ts';
import { BY, CHARGE, charging, inTurn, note, stage, step } from './stage.ts';

const DECLINED = notApplied('declined', { retry: false });

test.each([
  ['run returned notApplied()', { run: (_, { tx }) => note(tx, 'debit').then(() => DECLINED) }],
  ['An answer was thrown', { run: () => Promise.reject(skipped('no')), retry: { attempts: 1 } }],
])('the list stops, and nothing commits, where the reason is: %s', async (reason, options) => {
  const shop = await stage([step('debit', options), step('ship')]);
  expect((await shop.deliver({ id: 'a' })).custody.reason).toContain(reason);
  expect(await shop.notes()).toEqual([]);
});

test.each([
  ['skipped() with rest', { attempt: () => confirmed('ch_1'), record: () => skipped('stop', { rest: true }) }],
  ['An answer was thrown', { attempt: () => Promise.reject(retryLater('1s')) }],
])('an outside call waits for a person, where the reason has: %s', async (reason, options) => {
  const shop = await stage([charging(options), step('ship')]);
  expect((await shop.deliver({ id: 'a' })).custody.reason).toContain(reason);
  expect(await shop.notes()).toEqual([]);
});

test('an onFailure that lets one failure pass still runs for the next', async () => {
  const attempt = inTurn(notApplied('bad request', { retry: false }), DECLINED);
  const onFailure = (_, { reason }, { tx }) => (reason === 'declined' ? note(tx, 'cancelled') : undefined);
  const shop = await stage(charging({ attempt, onFailure }));
  const { messageId, custody } = await shop.deliver({ id: 'a' });
  expect(custody.reason).toBe('bad request');
  await shop.ledger.redrive(CHARGE, BY);
  await shop.advance('2s');
  expect(await shop.notes()).toEqual(['cancelled']);
  expect((await shop.inspect(messageId)).custody.reason).toBe('Its onFailure has committed. declined');

  await shop.ledger.redrive(CHARGE, BY);
  expect((await shop.evidence()).onFailure.at).toBeInstanceOf(Date);
});

test.each([
  ['compensated', { run: () => Promise.reject(new PermanentError('no stock')), onFailure: () => handled('refunded') }],
  ['the end of its list', { run: () => skipped('fraud', { rest: true }), occurredAt: () => 1e12 }],
])('pruning remembers that a step was %s', async (_, options) => {
  const seen = [];
  const run = (_order, context) => seen.push(context.results.charge?.id) && options.run();
  const shop = await stage([
    charging({ attempt: () => confirmed('ch_1') }),
    step('ship', { ...options, run }),
    step('receipt'),
  ]);
  await shop.deliver({ id: 'a' });
  await shop.advance('35d');
  await shop.ledger.prune();
  const { messageId } = await shop.deliver({ id: 'a' });
  const reasons = [];
  for (let gaps = 0; gaps < 2; gaps++) {
    const { custodyId, reason } = (await shop.inspect(messageId)).custody;
    reasons.push(reason);
    await shop.ledger.redrive({ custodyId }, { ...BY, alreadyDone: true });
    await shop.advance('2s');
  }
  expect(reasons).toEqual([expect.stringContaining('may have run'), expect.stringContaining('should not run again')]);
  expect([await shop.notes(), await shop.ledger.custody(), seen]).toEqual([['paid ch_1'], [], ['ch_1']]);
});

test('a step that a person says was done has no result', async () => {
  const ship = step('ship', { run: (_, { tx, results }) => note(tx, Object.keys(results).join()) });
  const shop = await stage([charging({ attempt: () => confirmed('ch_1') }), ship]);
  await shop.deliver({ id: 'a' });
  await shop.advance('35d');
  await shop.ledger.prune();
  await shop.deliver({ id: 'a' });
  for (const alreadyDone of [true, false]) {
    await shop.ledger.redriveAll({ cause: 'retention-gap' }, { ...BY, alreadyDone });
    await shop.advance('2s');
  }
  expect(await shop.notes()).toEqual(['paid ch_1', 'charge', '']);
});

test.each([
  [['charge', 'ship', 'receipt'], undefined],
  [['charge', 'ship'], undefined],
  [['charge'], undefined],
  [['charge', 'points', 'ship'], 'ship'],
  [['charge', 'receipt', 'ship'], 'ship'],
  [['charge', 'receipt'], 'ship'],
])('a message whose list ended at ship, and is now %j, is held for %s', (list, held) => {
  const named = (workflow) => ({ workflow, key: 'a', tenant: '' });
  const bound = ['charge', 'ship'].map((name) => ({
    identity: named(name),
    finished: true,
    endsList: name === 'ship',
  }));
  const readings = list.map((workflow) => ({ workflow, identity: named(workflow) }));
  expect(checkBinding(bound, readings)?.identity.workflow).toBe(held);
});

test.each([
  ['redrive', ['timed', 'behind']],
  ['discard', ['behind']],
])('a person can %s an entry whose deliverAt is far off', async (action, expected) => {
  async function run(_, { outbox }) {
    await outbox.add('out', { body: 'timed', orderingKey: 'k', deliverAt: new Date('2999-01-01') });
    await outbox.add('out', { body: 'behind', orderingKey: 'k' });
  }
  const shop = await stage(step('remind', { run }));
  await shop.deliver({ id: 'a' });
  const [timed, behind] = await shop.ledger.outbox();
  expect(timed).toMatchObject({ deliverAt: new Date('2999-01-01'), behind: 1 });
  expect(await shop.ledger.unblock(behind, { action, ...BY })).toBe(false);
  expect(await shop.ledger.unblock(timed, { action, ...BY })).toBe(true);
  await shop.advance('2s');
  expect(shop.published('out').map(({ body }) => body)).toEqual(expected);
});
