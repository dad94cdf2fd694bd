import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { createWorker, PermanentError } from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { expect, onTestFinished, test, vi } from 'vitest';
import { insert, latch, openShop } from './shop.ts';

const BY = { by: 'on-call', reason: 'mended' };

function failingUntilMended(shop, options = {}) {
  const state = { runs: 0, mended: false };
  const run = (order, { tx }) => {
    if (order.id !== 'bad' || state.mended) return insert(tx, order);
    state.runs++;
    throw new PermanentError('no');
  };
  return [shop.handler({ run, ...options }), state];
}

test.each([
  ['redriven', ['other', 'bad', 'next'], (ledger, target) => ledger.redrive(target, BY)],
  ['discarded', ['other', 'next'], (ledger, target) => ledger.discard(target, BY)],
])('with holdFollowers, a key waits until its dead letter is %s', async (_, rows, act) => {
  const shop = await openShop();
  const [handler, state] = failingUntilMended(shop);
  for (const id of ['bad', 'next']) shop.send({ id }, { orderingKey: 'k' });
  shop.send({ id: 'other' }, { orderingKey: 'j' });
  await shop.start(handler, { holdFollowers: true });
  await shop.drained();
  expect(await shop.causes()).toEqual(['terminal-failure', 'follower']);

  state.mended = true;
  await act(shop.ledger, { custodyId: (await shop.ledger.custody())[0].custodyId });
  await expect.poll(shop.rows).toEqual(rows);
});

test('with handoff the broker is acked once the message is stored, and a crash then loses nothing', async () => {
  const shop = await openShop({ lease: { totalMs: 60_000 } });
  const started = latch();
  const hang = () => {
    started.open();
    return new Promise(() => {});
  };
  const lease = { duration: '500ms', cap: '1h' };
  for (const id of ['1', '2', '3']) shop.send({ id }, { orderingKey: 'k' });
  const doomed = await shop.startCrashable(shop.handler({ run: hang, lease }), { ackAfter: 'handoff' });
  await Promise.all([shop.drained(), started.opened]);
  await doomed.crash();
  expect(await shop.rows()).toEqual([]);

  await shop.start(shop.handler({ lease }), { ackAfter: 'handoff' });
  await expect.poll(shop.causes).toEqual([]);
  expect(await shop.rows()).toEqual(['1', '2', '3']);
});

test('a published dead letter keeps its identity, so sending it back runs it only after a redrive', async () => {
  const shop = await openShop();
  const [handler, state] = failingUntilMended(shop, { key: (_, delivery) => delivery.id });
  const id = shop.send({ id: 'bad' }, { headers: { trace: 't1' } });
  await shop.start(handler, { deadLetter: { publisher: shop.broker.publisher(), destination: 'dead' } });
  await shop.drained();
  await expect.poll(async () => (await shop.inspect(id)).deliveries[0].settlement?.disposition).toBe('dead-lettered');
  expect(await shop.causes()).toEqual([]);

  state.mended = true;
  await shop.start(handler, { source: shop.broker.source('dead'), deadLetter: 'custody' });
  await expect.poll(shop.causes).toEqual(['terminal-failure']);
  await shop.ledger.redrive({ workflow: 'record', key: id }, BY);
  await expect.poll(() => shop.stateOf(id)).toBe('acknowledged');
});

test('while the dead-letter target is missing the message is kept in custody, and is not run again', async () => {
  const shop = await openShop();
  const [handler, state] = failingUntilMended(shop);
  shop.broker.faults.failNext('publish');
  shop.send({ id: 'bad' });
  await shop.start(handler, { deadLetter: shop.broker.publisher() });
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject([{ dueAt: expect.any(Date) }]);

  await expect.poll(shop.causes).toEqual([]);
  expect([shop.broker.inspect('dead-letters').ready, state.runs]).toEqual([1, 1]);
});

test("dead letters can go to the broker's own queue, if it has one", async () => {
  const shop = await openShop();
  shop.send('not json');
  await shop.start(shop.handler(), { deadLetter: 'broker' });
  await shop.drained();
  expect(shop.queue()).toMatchObject({ acks: 0, deadLettered: [{ reason: expect.stringContaining('JSON') }] });

  const without = await openShop({ canReject: false });
  await expect(without.start(without.handler(), { deadLetter: 'broker' })).rejects.toThrow('no dead-letter queue');
});

test('stored messages are encrypted, and one that cannot be decrypted is kept and says why', async () => {
  const key = randomBytes(32);
  let keyLost = false;
  const encryption = {
    encrypt(plain) {
      const nonce = randomBytes(16);
      return Buffer.concat([nonce, createCipheriv('aes-256-ctr', key, nonce).update(plain)]);
    },
    async decrypt(stored) {
      if (keyLost) throw new Error('no such key');
      return createDecipheriv('aes-256-ctr', key, stored.subarray(0, 16)).update(stored.subarray(16));
    },
  };
  const shop = await openShop();
  const ledger = pgliteLedger({ encryption });
  await ledger.query('create table orders (id text)');
  const [handler, state] = failingUntilMended(shop);
  const worker = createWorker(shop.optionsFor(handler, {}, { ledger, migrate: true }));
  onTestFinished(() => worker.stop().then(() => ledger.close()));
  await worker.start();
  for (const _ of [1, 2]) shop.send({ id: 'bad', card: 'secret' }, { headers: { token: 'secret' } });
  await shop.drained();
  const { rows } = await ledger.query("select from quittance.custody where position('secret' in body || envelope) = 0");
  expect(rows).toHaveLength(2);

  const [first, second] = await ledger.custody();
  state.mended = true;
  await ledger.redrive(first, BY);
  await expect.poll(async () => (await ledger.query('select id from orders')).rows).toEqual([{ id: 'bad' }]);
  keyLost = true;
  await ledger.redrive(second, BY);
  await expect
    .poll(() => ledger.custody())
    .toMatchObject([{ cause: 'unreadable', reason: expect.stringContaining('no such key') }]);
});

test('a body that cannot be encrypted stays with its broker, and holds up no other', async () => {
  let mended = false;
  const encrypt = (plain) => {
    if (!mended && Buffer.from(plain).includes('poison')) throw new Error('too odd');
    return plain;
  };
  const shop = await openShop();
  const ledger = shop.ledger.withEncryption({ encrypt, decrypt: (stored) => stored });
  for (const id of ['before', 'poison', 'beside']) shop.send({ id });
  const worker = await shop.start(shop.handler(), { ackAfter: 'handoff' }, { ledger });
  await expect.poll(async () => (await shop.rows()).sort()).toEqual(['before', 'beside']);
  shop.send({ id: 'after' });
  await expect.poll(shop.rows).toContain('after');
  expect(worker.health().ready).toBe(true);
  expect(shop.logged).toContainEqual(
    expect.objectContaining({ level: 'error', reason: 'encryption.encrypt failed: too odd' }),
  );

  mended = true;
  await expect.poll(shop.rows).toContain('poison');
  await shop.drained();
});

test('a claim that fails shows in health with its cause', async () => {
  const shop = await openShop();
  const { custody } = shop.ledger['~store'];
  const failing = () => Promise.reject(new Error('permission denied for table custody'));
  const store = { ...shop.ledger['~store'], custody: { ...custody, claim: failing, due: failing } };
  const worker = await shop.start(shop.handler(), {}, { ledger: { ...shop.ledger, '~store': store } });
  await expect
    .poll(() => worker.health().consumers[0])
    .toMatchObject({ state: 'failing', reason: 'It cannot claim from custody. permission denied for table custody' });
});

test('idle consumers share one read, which still finds a redrive', async () => {
  const shop = await openShop();
  const { custody } = shop.ledger['~store'];
  const [claim, due] = [vi.fn(custody.claim), vi.fn(custody.due)];
  const store = { ...shop.ledger['~store'], custody: { ...custody, claim, due } };
  const [handler, state] = failingUntilMended(shop);
  const idle = ['a', 'b', 'c'].map((name) => ({ source: shop.broker.source(name), handler }));
  const consumers = [...shop.optionsFor(handler).consumers, ...idle];
  shop.send({ id: 'bad' });
  await shop.start(handler, {}, { consumers, ledger: { ...shop.ledger, '~store': store } });
  await shop.drained();
  await expect.poll(() => due.mock.lastCall?.[0]).toHaveLength(4);

  claim.mockClear();
  state.mended = true;
  await shop.ledger.redriveAll({}, BY);
  await expect.poll(shop.rows).toEqual(['bad']);
  expect(new Set(claim.mock.calls.map(([{ consumer }]) => consumer)).size).toBe(1);
});

test.each([
  ['redriveAll', 1_100],
  ['discardAll', 0],
])('%s commits many dead letters at a time', async (action, left) => {
  const { ledger } = await openShop();
  const terms = { cause: 'invalid', reason: 'no', holdsFollowers: false };
  const letter = (_, n) => ({
    deliveryId: `${n}`,
    consumer: 'orders',
    message: { id: `${n}`, body: null, headers: [] },
    terms,
  });
  await ledger['~store'].custody.store(Array.from({ length: 1_100 }, letter));
  const progress = [];
  await ledger[action]({}, { ...BY, onProgress: ({ done }) => progress.push(done) });
  expect(progress).toEqual([500, 1_000, 1_100]);
  const { rows } = await ledger.query(
    `select count(*)::int as kept, count(due_at)::int as due from ${ledger.schema}.custody`,
  );
  expect(rows).toEqual([{ kept: left, due: left }]);
});
