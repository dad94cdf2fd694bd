import { confirmed, handled, PermanentError } from 'quittance';
import { expect, test } from 'vitest';
import { openShop } from '../worker/shop.ts';
import { BY, charging, note, stage, step } from './stage.ts';

const circular = {};
circular.self = circular;

test('data reaches record and the later handlers, after a redrive too, and no log or evidence', async () => {
  const [data, seen] = [{ card: 'secret\0\ud800', fees: [1, null] }, []];
  const record = (_, evidence, { tx }) => seen.push(evidence) && note(tx, 'paid');
  const run = (_, { tx, results }) =>
    seen.push(results.charge) === 2 ? Promise.reject(new PermanentError('closed')) : note(tx, 'shipped');
  const shop = await stage([charging({ attempt: () => confirmed('ch_1', data), record }), step('ship', { run })]);
  await shop.deliver({ id: 'a' });
  await shop.ledger.redrive({ workflow: 'ship', key: 'a' }, BY);
  await shop.advance('2s');
  expect(seen).toEqual(Array(3).fill({ id: 'ch_1', data }));
  expect(JSON.stringify([shop.logged, await shop.evidence()])).not.toContain('secret');
});

test.each([
  ['oversized', 'x'.repeat(9_000), /above the limit/],
  ['circular', circular, /JSON/],
  ['a bigint', { n: 1n }, /JSON/],
  ['a function', () => {}, /JSON/],
])('data that is %s is left out, and the call is confirmed all the same', async (_, data, why) => {
  const shop = await stage(charging({ attempt: () => confirmed('ch_1', data) }));
  expect(await shop.deliver({ id: 'a' })).toMatchObject({
    settlement: 'acked',
    evidence: { calls: [{ answer: { effectId: 'ch_1', dataDropped: expect.stringMatching(why) } }] },
  });
});

test("data passes through the ledger's encryption, whose failure loses no evidence", async () => {
  const [shop, seen] = [await openShop(), {}];
  const decrypt = (bytes) => bytes.map((byte) => ~byte);
  const encrypt = (bytes) => (Buffer.from(bytes).includes('odd') ? Promise.reject(new Error('odd')) : decrypt(bytes));
  const record = (_, { id, data }) => Object.assign(seen, { [id]: data });
  const handler = charging({ attempt: ({ id }) => confirmed(id, `${id} secret`), record });
  await shop.start(handler, {}, { ledger: shop.ledger.withEncryption({ encrypt, decrypt }) });
  for (const id of ['a', 'odd']) shop.send({ id });
  await shop.drained();
  expect(seen).toStrictEqual({ a: 'a secret', odd: undefined });
  const plain = `select from ${shop.ledger.schema}.calls where position('secret' in data) > 0`;
  expect((await shop.ledger.query(plain)).rowCount).toBe(0);
});

test('an answer of another function is not taken for success', async () => {
  const shop = await stage(step('ship', { run: (_, { tx }) => note(tx, 'x').then(() => handled('wrong')) }));
  expect((await shop.deliver({ id: 'a' })).evidence.reason).toContain('an answer of onFailure alone');
  expect(await shop.notes()).toEqual([]);
});
