import { describe, expect, it } from 'vitest';
import { A, BY, custodySettled, inDoubt, openShop } from './scene.ts';

const NEW = { workflow: 'new', key: 'a' };
const MOVED = { matched: 1, done: 1 };
const STAYED = { matched: 1, done: 0 };

const fail = () => {
  throw new Error('Not today.');
};

/** A shop with a dead letter for the order `a` under `record`. */
async function withDeadLetter(options = {}) {
  const shop = await openShop();
  const handle = async (changes, body = { id: 'a' }) => {
    const worker = await shop.start(shop.handler({ ...options, ...changes }));
    shop.send(body);
    await shop.drained();
    return worker;
  };
  const prune = async () => {
    await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
    expect(await shop.ledger.prune()).toBe(1);
  };
  const finishAndPrune = async (workflow, id = 'a') => {
    await (await handle({ workflow }, { id, as: workflow })).stop();
    await prune();
  };
  await (await handle({ run: fail, retry: { attempts: 1 } })).stop();
  return { shop, handle, prune, finishAndPrune };
}

describe.each([
  ['a tombstone', {}],
  ['a watermark', { occurredAt: () => new Date(0) }],
])('where pruning leaves %s', (_, options) => {
  it('leaves unfinished work whose new name has run and been pruned, unless repeats are allowed', async () => {
    const { shop, finishAndPrune } = await withDeadLetter(options);
    await finishAndPrune('new');
    expect(await shop.ledger.move(A, NEW, BY)).toEqual(STAYED);
    expect(await shop.ledger.move(A, NEW, { ...BY, allowRepeats: true })).toEqual(MOVED);
  });

  it('counts pruned work that was moved to the new name', async () => {
    const { shop, finishAndPrune } = await withDeadLetter(options);
    await finishAndPrune('other');
    await shop.ledger.move({ workflow: 'other' }, { workflow: 'new' }, { ...BY, finished: true });
    expect(await shop.ledger.move(A, NEW, BY)).toEqual(STAYED);
  });

  it.each([{ workflow: 'record' }, A])('moves %o on and back, past its own traces', async (from) => {
    const { shop, finishAndPrune } = await withDeadLetter(options);
    await finishAndPrune('record', 'b');
    const way = ['record', 'new', 'newer', 'new', 'record', 'newer'];
    for (const [index, workflow] of way.slice(1).entries()) {
      const move = shop.ledger.move({ ...from, workflow: way[index] }, { workflow }, { ...BY, finished: true });
      expect(await move).toEqual(MOVED);
    }
  });

  it('does not move work back to a name under which a copy has run since', async () => {
    const { shop, handle, prune } = await withDeadLetter(options);
    await shop.ledger.move(A, NEW, BY);
    const worker = await handle({}, { id: 'a', isCopy: true });
    const [{ custodyId }] = await shop.ledger.custody({ cause: 'retention-gap' });
    await shop.ledger.redrive({ custodyId }, BY);
    await custodySettled(shop);
    await worker.stop();
    await prune();
    expect([await shop.rows(), await shop.ledger.move(NEW, A, BY)]).toEqual([['a'], STAYED]);
  });
});

it('leaves unfinished work whose new name was imported', async () => {
  const { shop } = await withDeadLetter();
  await shop.ledger.import({ workflow: 'new', keys: ['a'] }, BY);
  expect(await shop.ledger.move(A, NEW, BY)).toEqual(STAYED);
  expect(await shop.ledger.move(A, { ...NEW, tenant: 'acme' }, BY)).toEqual(STAYED);
});

it('leaves unfinished work whose new name another operation has been moved from', async () => {
  const { shop, handle } = await withDeadLetter();
  await (await handle({ workflow: 'new' }, { id: 'a', isCopy: true })).stop();
  await shop.ledger.move(NEW, { workflow: 'newer' }, { ...BY, finished: true });
  expect(await shop.ledger.move(A, NEW, BY)).toEqual(STAYED);
});

it('moves finished work to a name that was pruned, since it does not run again', async () => {
  const { shop, handle, finishAndPrune } = await withDeadLetter();
  await finishAndPrune('new', 'b');
  await (await handle({}, { id: 'b' })).stop();
  const move = shop.ledger.move({ ...A, key: 'b' }, { workflow: 'new' }, { ...BY, finished: true });
  expect(await move).toEqual(MOVED);
});

it.each(['record', 'new'])(
  'runs no copy as %s beside a call in doubt that was moved, even on a redrive',
  async (workflow) => {
    const { shop, payments, charge } = await inDoubt();
    await shop.ledger.move(A, { key: 'b' }, BY);
    await shop.ledger.move({ workflow: 'record' }, { workflow: 'new' }, { ...BY, finished: true });
    await shop.start(charge({ workflow }));
    shop.send({ id: 'a', isCopy: true });
    await shop.drained();
    const [{ custodyId }] = await shop.ledger.custody({ cause: 'retention-gap' });
    await shop.ledger.redrive({ custodyId }, BY);
    await custodySettled(shop);
    expect(payments.charges).toHaveLength(1);
    expect(await shop.ledger.custody({ cause: 'retention-gap' })).toMatchObject([
      { custodyId, reason: expect.stringMatching(/new "b", which is unfinished/) },
    ]);
  },
);
