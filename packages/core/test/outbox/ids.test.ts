import { expect, it } from 'vitest';
import { A, BY, backUp, openShop } from '../change/scene.ts';
import { scripted } from './post.ts';

const UUID = /^[\da-f]{8}-[\da-f]{4}-8[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
const addTwo = async ({ outbox }) => {
  await Promise.all([outbox.add('out', { body: 'same' }), outbox.add('out', { body: 'same' })]);
};
const run = (_, context) => addTwo(context);

async function publishing(options) {
  const shop = await openShop();
  const out = scripted();
  const start = () => shop.start(shop.handler(options), {}, { destinations: { out } });
  const published = async (count) => {
    await expect.poll(() => out.sent).toHaveLength(count);
    await expect.poll(() => shop.ledger.outbox()).toEqual([]);
    await shop.drained();
    return out.sent.map(({ id }) => id);
  };
  const pruneAll = async () => {
    await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
    await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
    await shop.ledger.prune();
    expect(await shop.inspect('a')).toBeUndefined();
  };
  return { ...shop, start, published, pruneAll };
}

it.each([
  ['run', { run }],
  ['writes', { run: undefined, writes: run }],
  ['runBatch', { run: undefined, runBatch: async (_, { members }) => void (await Promise.all(members.map(addTwo))) }],
])('gives the entries of %s the same ids when it runs again after a restore', async (_, options) => {
  const shop = await publishing(options);
  const restore = await backUp(shop);
  const worker = await shop.start();
  shop.send({ id: 'a' });
  const first = await shop.published(2);
  await worker.stop();
  await restore();

  shop.send({ id: 'b' });
  shop.send({ id: 'a' });
  await shop.start();
  const again = (await shop.published(6)).slice(2);
  expect(again).toEqual(expect.arrayContaining(first));
  expect(new Set(again).size).toBe(4);
  for (const id of again) expect(id).toMatch(UUID);
});

it('derives an id as it always has, since a restore can span an upgrade', async () => {
  const shop = await publishing({ run });
  await shop.start();
  shop.send({ id: 'a' });
  expect((await shop.published(2))[0]).toBe('f8ffb359-99b3-856b-97f8-07a0ab38792a');
});

it('gives other ids to a conflicting payload that runs separately', async () => {
  const shop = await publishing({ run });
  await shop.start();
  shop.send({ id: 'a' });
  await shop.published(2);
  shop.send({ id: 'a', other: true });
  await shop.drained();
  await shop.ledger.redrive(A, { ...BY, separately: true });
  expect(new Set(await shop.published(4)).size).toBe(4);
});

it('gives other ids each time that a person lets a pruned key run again', async () => {
  const shop = await publishing({ run });
  await shop.start();
  shop.send({ id: 'a' });
  await shop.published(2);
  for (const count of [4, 6]) {
    await shop.pruneAll();
    shop.send({ id: 'a' });
    await shop.drained();
    const [{ custodyId }] = await shop.ledger.custody();
    await shop.ledger.redrive({ custodyId }, BY);
    expect(new Set(await shop.published(count)).size).toBe(count);
    await expect.poll(shop.causes).toEqual([]);
  }
});

it('gives other ids to a later event that has a pruned key and payload', async () => {
  const shop = await publishing({ run, occurredAt: (_, { headers }) => headers.at });
  await shop.start();
  shop.send({ id: 'a' }, { headers: [['at', '2001-01-01T00:00:00Z']] });
  await shop.published(2);
  await shop.pruneAll();
  shop.send({ id: 'a' }, { headers: [['at', '2002-01-01T00:00:00Z']] });
  expect(new Set(await shop.published(4)).size).toBe(4);
});
