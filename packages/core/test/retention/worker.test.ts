import { describe, expect, test } from 'vitest';
import { openShop } from '../worker/shop.ts';

const BRIEF = { retention: '1500ms', lease: { duration: '500ms', cap: '1s' }, retry: { attempts: 1 } };
const PERSON = { by: 'ada', reason: 'checked by hand' };
const PATIENT = { timeout: 20_000 };

describe('retention', () => {
  test('a worker prunes by itself, and a message that then returns waits for a person', async () => {
    const shop = await openShop();
    await shop.start(shop.handler(BRIEF));
    const sendBoth = () => {
      for (const id of ['a', 'b']) shop.send({ id }, { orderingKey: 'k' });
      return shop.drained();
    };
    await sendBoth();
    await expect.poll(async () => (await shop.stateOf('a')) ?? shop.stateOf('b'), PATIENT).toBeUndefined();

    await sendBoth();
    expect(await shop.causes()).toEqual(['retention-gap', 'retention-gap']);
    expect(await shop.rows()).toEqual(['a', 'b']);

    const [first, second] = await shop.ledger.custody();
    await shop.ledger.discard({ custodyId: first.custodyId }, PERSON);
    await shop.ledger.redrive({ custodyId: second.custodyId }, PERSON);
    await expect.poll(shop.causes, PATIENT).toEqual([]);
    expect(await shop.rows()).toEqual(['a', 'b', 'b']);
  });

  test('a redrive waives the gap of one handler, and the next of the list asks again', async () => {
    const shop = await openShop();
    await shop.start([shop.handler(), shop.handler({ workflow: 'charge' })]);
    shop.send({ id: 'a' });
    await expect.poll(() => shop.stateOf('a', 'charge')).toBe('acknowledged');
    await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now() - interval '1 day'`);
    await expect.poll(() => shop.ledger.prune().then(() => shop.ledger.list())).toEqual([]);
    shop.send({ id: 'a' });

    for (const [workflow, rows] of [
      ['record', 2],
      ['charge', 3],
    ]) {
      const reason = expect.stringContaining(`${workflow} "a"`);
      await expect.poll(() => shop.ledger.custody({ needsPerson: true })).toMatchObject([{ reason }]);
      expect(await shop.rows()).toHaveLength(rows);
      await shop.ledger.redriveAll({ cause: 'retention-gap' }, PERSON);
    }
    await expect.poll(shop.rows).toHaveLength(4);
  });

  test('a watermark holds what is as old as pruned work, and lets later backlog run', async () => {
    const shop = await openShop();
    await shop.start(shop.handler({ ...BRIEF, occurredAt: (order) => order.at }));
    shop.send({ id: 'a', at: '2020-01-02T00:00:00Z' });
    await shop.drained();
    await expect.poll(() => shop.stateOf('a'), PATIENT).toBeUndefined();

    shop.send({ id: 'a', at: '2020-01-02T00:00:00Z' });
    shop.send({ id: 'b', at: '2020-01-03T00:00:00Z' });
    await shop.drained();
    expect(await shop.rows()).toEqual(['a', 'b']);
    expect(await shop.causes()).toEqual(['retention-gap']);
  });

  test('intake goes on while pruning fails', async () => {
    const shop = await openShop();
    const store = shop.ledger['~store'];
    const retention = { prune: () => Promise.reject(new Error('permission denied')) };
    const ledger = { ...shop.ledger, '~store': { ...store, retention } };
    await shop.start(shop.handler(), {}, { ledger });
    await expect.poll(() => shop.logged.some(({ reason }) => reason === 'permission denied'), PATIENT).toBe(true);
    shop.send({ id: 'a' });
    await shop.drained();
    expect(await shop.rows()).toEqual(['a']);
    expect(shop.logged.filter(({ level }) => level === 'error')).toEqual([]);
  });
});

describe('a deploy', () => {
  test('that accepts a new message version can redrive what the old one refused', async () => {
    const shop = await openShop();
    const old = await shop.start(shop.handler({ accepts: [1] }));
    shop.send({ id: 'a' }, { headers: { version: '2' } });
    await shop.drained();
    expect(await shop.causes()).toEqual(['unsupported-version']);
    await old.stop();

    await shop.start(shop.handler({ accepts: [1, 2] }));
    const [{ custodyId }] = await shop.ledger.custody();
    await shop.ledger.redrive({ custodyId }, PERSON);
    await expect.poll(shop.rows, PATIENT).toEqual(['a']);
    expect(await shop.inspect('a')).toMatchObject({ messageVersion: '2' });
  });

  const V1 = { version: 1, pick: ['id'] };
  const V2 = { version: 2, pick: ['id', 'total'] };

  async function sideBySide(oldFingerprint) {
    const shop = await openShop();
    const start = (queue, fingerprint) =>
      shop.start(shop.handler({ fingerprint }), { name: 'orders', source: shop.broker.source(queue) });
    await start('old', oldFingerprint);
    await start('new', { ...V2, previous: [V1] });
    const sendTo = (queue, order) => {
      shop.broker.send(queue, order);
      return shop.broker.drained(queue);
    };
    return { ...shop, sendTo };
  }

  test('that changes the fingerprint runs each order once, whichever worker sees it first', async () => {
    const { sendTo, rows, inspect, causes } = await sideBySide({ ...V1, previous: [V2] });
    await sendTo('old', { id: 'a', total: 1 });
    await sendTo('new', { id: 'b', total: 1 });
    await Promise.all(['a', 'b', 'c'].flatMap((id) => ['old', 'new'].map((to) => sendTo(to, { id, total: 1 }))));
    expect(await rows()).toEqual(['a', 'b', 'c']);
    expect(await causes()).toEqual([]);

    await sendTo('new', { id: 'a', total: 2 });
    await sendTo('old', { id: 'b', total: 2 });
    expect(await inspect('a')).toMatchObject({ fingerprint: { version: 1 }, conflicts: [] });
    expect(await inspect('b')).toMatchObject({ fingerprint: { version: 2 }, conflicts: [{ state: 'conflicting' }] });
  });

  test('makes a worker that does not know the new fingerprint hold the duplicate, not judge it', async () => {
    const { sendTo, rows, inspect, causes } = await sideBySide(V1);
    await sendTo('new', { id: 'a', total: 1 });
    await sendTo('old', { id: 'a', total: 1 });
    expect(await causes()).toEqual(['unknown-fingerprint-version']);
    expect(await inspect('a')).toMatchObject({ conflicts: [] });
    expect(await rows()).toEqual(['a']);
  });
});
