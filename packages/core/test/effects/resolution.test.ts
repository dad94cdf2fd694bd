import { absent, confirmed } from 'quittance';
import { expect, test } from 'vitest';
import { insert, latch, openShop } from '../worker/shop.ts';
import { BY, charging, provider, reviewOf } from './provider.ts';

const A = { workflow: 'record', key: 'a' };

async function inReview(options) {
  const shop = await openShop();
  shop.send({ id: 'a' }, { orderingKey: 'customer' });
  await shop.start(charging(options));
  await shop.drained();
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  return shop;
}

test('happened: record runs with the given id, the key moves on, and who and why are kept', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await inReview({ attempt: bank.attempt });
  shop.send({ id: 'b' }, { orderingKey: 'customer' });
  await expect.poll(shop.causes).toEqual(['indeterminate', 'follower']);

  await shop.ledger.resolve(A, { outcome: 'happened', effectId: 'ch_1', ...BY });
  await expect.poll(shop.rows).toEqual(['ch_1', 'ch_2']);
  expect(bank.charges).toHaveLength(2);
  expect((await shop.inspect('a')).history).toContainEqual(
    expect.objectContaining({ kind: 'resolved', by: 'on-call', reason: 'happened: asked the provider' }),
  );
  await expect(shop.ledger.resolve(A, { outcome: 'not-happened', ...BY })).rejects.toMatchObject({
    code: 'NOT_INDETERMINATE',
  });
});

test('not happened: the provider is called again', async () => {
  const bank = provider({ script: ['lose-request'] });
  const shop = await inReview({ attempt: bank.attempt, retry: { attempts: 1 } });
  await shop.ledger.resolve(A, { outcome: 'not-happened', ...BY });
  await expect.poll(() => shop.stateOf('a')).toBe('acknowledged');
  expect(bank.charges).toHaveLength(1);
});

test('abandoned: it fails for good, its followers go on, and even a redrive does not repeat it', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await inReview({ attempt: bank.attempt });
  const [{ custodyId }] = await shop.ledger.custody();
  expect(await shop.ledger.discard({ custodyId }, BY)).toBe(false);
  shop.send({ id: 'b' }, { orderingKey: 'customer' });
  await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  await expect.poll(shop.rows).toEqual(['ch_2']);
  expect(await shop.stateOf('a')).toBe('terminal-failure');

  await shop.ledger.redrive(A, BY);
  await expect.poll(() => reviewOf(shop)).toBe('payments');
  expect(bank.keys).toHaveLength(2);
});

test("a person's decision fences a reconciler that is at work", async () => {
  const bank = provider({ script: ['lose-reply'] });
  const [looking, answer] = [latch(), latch()];
  const lookup = () => {
    looking.open();
    return answer.opened;
  };
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(charging({ attempt: bank.attempt, lookup, idempotencyWindow: '24h' }));
  await looking.opened;
  await shop.ledger.resolve(A, { outcome: 'abandoned', ...BY });
  answer.open(absent());

  await expect.poll(shop.causes).toEqual(['terminal-failure']);
  expect(bank.keys).toHaveLength(1);
});

test('a decision made just before the message reaches custody is not missed', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await openShop();
  const store = shop.ledger['~store'];
  const custody = {
    ...store.custody,
    async store(handovers) {
      await shop.ledger.resolve(A, { outcome: 'happened', effectId: 'ch_1', ...BY });
      return store.custody.store(handovers);
    },
  };
  shop.send({ id: 'a' });
  await shop.start(
    charging({ attempt: bank.attempt }),
    {},
    { ledger: { ...shop.ledger, '~store': { ...store, custody } } },
  );
  await expect.poll(shop.rows).toEqual(['ch_1']);
});

test('an answer that comes after the cap is late evidence, and ends the review', async () => {
  const reply = latch();
  const shop = await inReview({ attempt: () => reply.opened, lease: { cap: '1s' } });
  reply.open(confirmed('ch_late'));
  await expect.poll(shop.rows).toEqual(['ch_late']);
  expect(await shop.inspect('a')).toMatchObject({ calls: [{ answer: { late: true } }], anomalies: [] });
});

test('late evidence against what a person concluded is an anomaly', async () => {
  const reply = latch();
  const attempt = (_, { fence }) => (fence === 1 ? reply.opened : confirmed('ch_2'));
  const shop = await inReview({ attempt, lease: { cap: '1s' } });
  await shop.ledger.resolve(A, { outcome: 'not-happened', ...BY });
  await expect.poll(shop.rows).toEqual(['ch_2']);

  reply.open(confirmed('ch_1'));
  await expect
    .poll(async () => (await shop.inspect('a')).anomalies)
    .toMatchObject([{ kind: 'contradiction', withinScope: false }]);
});

test('a decision needs a name, a reason and, if it happened, an id', async () => {
  const { ledger } = await openShop();
  await expect(ledger.resolve(A, { outcome: 'abandoned', by: 'on-call' })).rejects.toThrow('reason must be');
  await expect(ledger.resolve(A, { outcome: 'happened', ...BY })).rejects.toThrow('effectId');
  await expect(ledger.resolve(A, { outcome: 'abandoned', ...BY })).rejects.toThrow('no such operation');
});

test("an effect that a fenced reconciler finds outranks a person's not-happened", async () => {
  const bank = provider({ script: ['lose-reply'] });
  const [looking, answer] = [latch(), latch()];
  const lookup = () => {
    looking.open();
    return answer.opened;
  };
  const shop = await openShop();
  shop.send({ id: 'a' });
  await shop.start(charging({ attempt: bank.attempt, lookup }));
  await looking.opened;
  await shop.ledger.resolve(A, { outcome: 'not-happened', ...BY });
  answer.open(confirmed('ch_1'));

  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(bank.charges).toHaveLength(1);
  expect((await shop.inspect('a')).anomalies).toMatchObject([{ kind: 'contradiction' }]);
});

test('an effect whose record keeps failing is never called a failure, and a redrive records it', async () => {
  const bank = provider();
  let mended = false;
  const record = (_, evidence, { tx }) => (mended ? insert(tx, evidence) : tx.query('select 1 / 0'));
  const shop = await inReview({ attempt: bank.attempt, record, retry: { attempts: 1, delay: 1 } });
  expect(await shop.inspect('a')).toMatchObject({
    state: 'pending-effect',
    attempts: 2,
    custody: [{ cause: 'unrecorded' }],
  });

  mended = true;
  await shop.ledger.redrive(A, BY);
  await expect.poll(shop.rows).toEqual(['ch_1']);
  expect(bank.keys).toHaveLength(1);
});

test('redriving one message of an operation in review frees the others', async () => {
  const bank = provider({ script: ['lose-reply'] });
  let reachable = false;
  const lookup = (...args) => (reachable ? bank.lookup(...args) : Promise.reject(new Error('down')));
  const shop = await inReview({ attempt: bank.attempt, lookup, lookups: 1 });
  shop.send({ id: 'a' });
  await expect
    .poll(async () => (await shop.ledger.custody()).map(({ dueAt }) => dueAt))
    .toEqual([undefined, undefined]);

  reachable = true;
  await shop.ledger.redrive((await shop.ledger.custody())[0], BY);
  await expect.poll(shop.causes).toEqual([]);
});

test('a worker that cannot read a message does not detach it from its unfinished call', async () => {
  const bank = provider({ script: ['lose-reply'] });
  const shop = await openShop();
  shop.send({ id: 'a', version: 2 });
  const newer = await shop.start(charging({ attempt: bank.attempt }));
  await shop.drained();
  await newer.stop();

  await shop.start(charging({ attempt: bank.attempt, accepts: [1] }), { deadLetter: shop.broker.publisher() });
  await shop.ledger.redrive(A, BY);
  await expect
    .poll(() => shop.ledger.custody())
    .toMatchObject([
      { cause: 'unrouted', reason: expect.stringContaining('another version'), operation: A, dueAt: expect.any(Date) },
    ]);
  expect(shop.broker.inspect('dead-letters').sent).toBe(0);
});
