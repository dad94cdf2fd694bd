import { handled, PermanentError, skipped } from 'quittance';
import { describe, expect, it } from 'vitest';
import { A, BY, openShop } from './scene.ts';

const FINISHED = { ...BY, finished: true };
const ACKED = undefined;

async function open() {
  const shop = await openShop();
  const handle = async (options) => {
    const worker = await shop.start(shop.handler(options));
    shop.send({ id: 'a' });
    await shop.drained();
    await worker.stop();
  };
  const emptyCustody = async (options) => {
    const worker = await shop.start(shop.handler(options));
    await expect.poll(() => shop.ledger.custody()).toEqual([]);
    await worker.stop();
  };
  const prune = async () => {
    await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
    expect(await shop.ledger.prune()).toBe(1);
  };
  const pruned = (options) => handle(options).then(prune);
  /** How many rows the order `a` adds with these options, and why it waits, if it does. */
  const outcome = async (options) => {
    const before = (await shop.rows()).length;
    await handle(options);
    return [(await shop.rows()).length - before, (await shop.ledger.custody()).at(-1)?.reason];
  };
  await (await shop.start(shop.handler())).stop();
  return { ledger: shop.ledger, handle, emptyCustody, prune, pruned, outcome };
}

const decline = () => {
  throw new PermanentError('Declined.');
};
const imported = ({ ledger }, tenant) => ledger.import({ workflow: 'record', tenant, keys: ['a'] }, BY);

describe.each([
  ['was pruned', ({ pruned }) => pruned(), /may have been pruned/],
  ['is under a watermark', ({ pruned }) => pruned({ occurredAt: () => new Date(0) }), /may have been pruned/],
  ['was compensated', ({ pruned }) => pruned({ run: decline, onFailure: () => handled('Refunded.') }), /compensated/],
  ['was erased', (shop) => shop.pruned().then(() => shop.ledger.erase({ keys: ['a'] }, BY)), /erased/],
  ['was imported', imported, ACKED],
])('a key that %s', (_, leaveTrace, reason) => {
  it('is the same after its workflow, its tenant and then its key are moved, with no worker in between', async () => {
    const shop = await open();
    await leaveTrace(shop);
    await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
    await shop.ledger.move({ workflow: 'new', tenant: '' }, { tenant: 'acme' }, FINISHED);
    const last = await shop.ledger.move({ workflow: 'new', tenant: 'acme', key: 'a' }, { key: 'b' }, FINISHED);
    expect(last).toEqual({ matched: 1, done: 1 });
    expect(await shop.outcome({ workflow: 'new', tenant: 'acme', key: () => 'b' })).toEqual([
      0,
      reason && expect.stringMatching(reason),
    ]);
  });
});

it('matches nothing for a key that has left no trace', async () => {
  const { ledger, outcome } = await open();
  expect(await ledger.move(A, { key: 'b' }, FINISHED)).toEqual({ matched: 0, done: 0 });
  expect(await outcome({ key: () => 'b' })).toEqual([1, ACKED]);
});

it('holds a key that was imported with no tenant, after its workflow is renamed', async () => {
  const shop = await open();
  await imported(shop);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
  expect(await shop.outcome({ workflow: 'new', tenant: 'acme' })).toEqual([0, expect.stringMatching(/no tenant/)]);
});

it.each([
  ['a tenant', {}, { tenant: 'globex' }, [1, ACKED]],
  ['a workflow', { tenant: undefined }, { workflow: 'ship' }, [1, ACKED]],
  ['one key', { key: 'a' }, { tenant: 'globex' }, [0, expect.stringMatching(/may have run/)]],
])('skips no work of another name once a mistaken move of %s is undone', async (_, scope, mistake, expected) => {
  const shop = await open();
  await imported(shop, 'acme');
  const from = { workflow: 'record', tenant: 'acme', ...scope };
  await shop.ledger.move(from, mistake, FINISHED);
  await shop.ledger.move({ ...from, ...mistake }, { workflow: 'record', tenant: from.tenant }, FINISHED);
  const { workflow = 'record', tenant = 'acme' } = mistake;
  expect(await shop.outcome({ tenant: () => 'acme' })).toEqual([0, ACKED]);
  expect(await shop.outcome({ workflow, tenant: () => tenant })).toEqual(expected);
});

it.each([
  ['was compensated', { run: decline, onFailure: () => handled('Refunded.') }, /compensated/],
  ['skipped the rest', { run: () => skipped('Fraud.', { rest: true }) }, /skipped the rest/],
])('still knows after a rollback that work which was moved and then pruned %s', async (_, options, reason) => {
  const shop = await open();
  await shop.handle(options);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
  await shop.prune();
  await shop.ledger.move({ workflow: 'new' }, { workflow: 'record' }, FINISHED);
  expect(await shop.outcome()).toEqual([0, expect.stringMatching(reason)]);
});

it('takes back from a mistaken name what one tenant had from a still earlier one', async () => {
  const shop = await open();
  await imported(shop);
  await shop.ledger.move({ workflow: 'record', tenant: '' }, { tenant: 'acme' }, FINISHED);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'ship' }, FINISHED);
  await shop.ledger.move({ workflow: 'ship' }, { workflow: 'record' }, FINISHED);
  expect(await shop.outcome({ tenant: () => 'acme' })).toEqual([0, ACKED]);
  expect(await shop.outcome({ workflow: 'ship', tenant: () => 'acme' })).toEqual([1, ACKED]);
});

it('takes nothing from the old name when a move is repeated', async () => {
  const shop = await open();
  await shop.pruned();
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
  for (const _ of [1, 2]) await shop.ledger.move({ workflow: 'new' }, { workflow: 'newer' }, FINISHED);
  expect(await shop.outcome({ workflow: 'new' })).toEqual([0, expect.stringMatching(/may have run/)]);
});

it('does not count a pruned key as moved to a name that has unfinished work', async () => {
  const shop = await open();
  await shop.pruned();
  await shop.handle({ key: () => 'b', run: decline });
  expect(await shop.ledger.move(A, { key: 'b' }, FINISHED)).toEqual({ matched: 1, done: 0 });
});

describe.each([
  ['under that name', (shop) => imported(shop, 'acme')],
  [
    'under an earlier name',
    (shop) =>
      imported(shop).then(() => shop.ledger.move({ workflow: 'record', tenant: '' }, { tenant: 'acme' }, FINISHED)),
  ],
])('a key that was imported %s, and is given to another tenant', (_, leaveImport) => {
  it.each([false, true])('skips no message of the first, if a copy had come: %s', async (hadCome) => {
    const shop = await open();
    await leaveImport(shop);
    if (hadCome) await shop.handle({ tenant: () => 'acme' });
    const moved = await shop.ledger.move({ ...A, tenant: 'acme' }, { tenant: 'globex' }, FINISHED);
    expect(moved).toEqual({ matched: 1, done: 1 });
    if (hadCome) await shop.prune();
    await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
    expect(await shop.outcome({ workflow: 'new', tenant: () => 'globex' })).toEqual([0, ACKED]);
    expect(await shop.outcome({ workflow: 'new', tenant: () => 'acme' })).toEqual([
      0,
      expect.stringMatching(/may have run/),
    ]);
  });
});

it('skips no work of a mistaken name for a tenant that has been moved back alone', async () => {
  const shop = await open();
  await imported(shop, 'acme');
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'ship' }, FINISHED);
  await shop.ledger.move({ workflow: 'ship', tenant: 'acme' }, { workflow: 'record' }, FINISHED);
  expect(await shop.outcome({ tenant: () => 'acme' })).toEqual([0, ACKED]);
  expect(await shop.outcome({ workflow: 'ship', tenant: () => 'acme' })).toEqual([
    0,
    expect.stringMatching(/may have run/),
  ]);
});

it.each(['record', 'new'])('does not call work failed that has since succeeded as %s', async (workflow) => {
  const shop = await open();
  const options = { workflow, occurredAt: () => new Date(0) };
  const held = async () => ({ custodyId: (await shop.ledger.custody())[0].custodyId });
  await shop.handle({ run: decline });
  await shop.ledger.discard(await held(), BY);
  await shop.prune();
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
  await shop.handle(options);
  await shop.ledger.redrive(await held(), BY);
  await shop.emptyCustody(options);
  await shop.prune();
  expect(await shop.outcome(options)).toEqual([0, expect.stringMatching(/may have run/)]);
});

it.each([
  ['its key is changed and its workflow is moved back', { key: 'b' }, 'record'],
  ['it alone is moved back, and the rest is moved on', { workflow: 'record' }, 'newer'],
])('skips no message where an imported key was, after %s', async (_, to, workflow) => {
  const shop = await open();
  await imported(shop);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, FINISHED);
  await shop.ledger.move({ ...A, workflow: 'new' }, to, FINISHED);
  await shop.ledger.move({ workflow: 'new' }, { workflow }, FINISHED);
  expect(await shop.outcome({ workflow })).toEqual([0, expect.stringMatching(/may have run/)]);
});

it('holds an imported key that is moved to a retired name, until it is imported there', async () => {
  const shop = await open();
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'v2' }, FINISHED);
  await shop.ledger.import({ workflow: 'v2', keys: ['a'] }, BY);
  await shop.ledger.move({ workflow: 'record' }, { workflow: 'legacy' }, FINISHED);
  await shop.ledger.move({ workflow: 'v2' }, { workflow: 'record' }, FINISHED);
  expect(await shop.outcome()).toEqual([0, expect.stringMatching(/may have run/)]);
  await imported(shop);
  await shop.emptyCustody();
  expect(await shop.ledger.inspect(A)).toMatchObject({ effect: { id: 'imported' } });
});
