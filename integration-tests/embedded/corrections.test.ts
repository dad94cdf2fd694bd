import { confirmed, handled, notApplied, PermanentError, pending, route } from 'quittance';
import { describe, expect, it } from 'vitest';
import { BY, charging, provider } from '../../packages/core/test/effects/provider.ts';
import { refusing } from '../../packages/core/test/worker/refusing.ts';
import { insert, latch, openShop, tampered } from '../../packages/core/test/worker/shop.ts';

const bytes = (body) => Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
const BAD = { id: 'a', total: -1 };
const GOOD = { id: 'a', total: 1 };

const record = (order, { tx }) =>
  order.total < 0
    ? Promise.reject(new PermanentError('no such total'))
    : insert(tx, { id: `${order.id}:${order.total}` });

/** A shop whose worker has dealt with these bodies, in order. */
async function shopAfter(bodies, { handlers = (shop) => shop.handler({ run: record }), consumer = {} } = {}) {
  const shop = await openShop();
  const start = (ledger = shop.ledger, terms = consumer) => shop.start(handlers(shop), terms, { ledger });
  const worker = await start();
  const deliver = async (body, options = { orderingKey: 'line' }) => {
    shop.send(body, options);
    await shop.drained();
  };
  for (const body of bodies) await deliver(body);
  const { operating } = shop.ledger['~store'];
  const row = (custodyId = '1') => ({ custodyId });
  const draft = async (id?) => (await operating.correctionOf(row(id)))?.draft;
  return {
    ...shop,
    worker,
    start,
    deliver,
    operating,
    edit: (body, id?, more = {}) => operating.edit(row(id), { body: bytes(body), ...BY, ...more }),
    replace: (id) => operating.replace(row(id), BY),
    bodyOf: async (id?) => Buffer.from((await operating.message(row(id))).body).toString(),
    async refusal(id?) {
      await expect.poll(async () => (await draft(id))?.refusal).toBeDefined();
      return (await draft(id)).refusal;
    },
  };
}

const charges = (options) => ({ handlers: () => charging(options) });

describe('an edit', () => {
  it('takes the place of a failure, ahead of its followers and on record', async () => {
    const secret = { ...GOOD, card: 'secret-card' };
    const shop = await shopAfter([BAD, { id: 'b', total: 2 }], { consumer: { holdFollowers: true } });
    const before = (await shop.inspect('a')).fingerprint;
    await shop.edit(secret);
    await expect.poll(shop.causes).toEqual([]);

    expect(await shop.rows()).toEqual(['a:1', 'b:2']);
    const evidence = await shop.inspect('a');
    expect(evidence.fingerprint).not.toEqual(before);
    expect(evidence.history).toContainEqual(
      expect.objectContaining({ kind: 'replaced', ...BY, fingerprints: { before, after: evidence.fingerprint } }),
    );
    const actions = await shop.ledger.actions();
    expect(actions).toMatchObject([{ action: 'edit', ...BY, terms: { custodyId: '1', applied: true } }]);
    expect(JSON.stringify([evidence, actions, shop.logged])).not.toContain('secret-card');

    await shop.deliver(secret);
    await shop.deliver(BAD);
    expect([await shop.rows(), await shop.causes()]).toEqual([['a:1', 'b:2'], ['conflict']]);
  });

  it('that the database refuses leaves the message as it was, and can be made again', async () => {
    const shop = await shopAfter([BAD]);
    const mend = await refusing(shop, 'insert on transitions', `new.kind = 'replaced'`);
    await shop.edit(GOOD);
    expect(await shop.refusal()).toMatch(/database refuses/);
    expect([await shop.bodyOf(), await shop.causes()]).toEqual([JSON.stringify(BAD), ['terminal-failure']]);
    await mend();
    await shop.edit(GOOD);
    await expect.poll(shop.rows).toEqual(['a:1']);
  });

  it('that cannot be read, or changes the key, leaves the message as it was and can be mended', async () => {
    const shop = await shopAfter([BAD]);
    await shop.edit('{ "id": ');
    expect(await shop.refusal()).toMatch(/JSON/);
    await shop.edit({ id: 'other', total: 1 });
    expect(await shop.refusal()).toMatch(/no longer leads to record "a"/);
    expect([await shop.bodyOf(), await shop.causes()]).toEqual([JSON.stringify(BAD), ['terminal-failure']]);

    expect((await shop.ledger.actions()).map(({ terms }) => terms.applied)).toEqual([undefined, undefined]);

    // A redrive is of the message, and not of the draft that was refused.
    await shop.ledger.redrive({ custodyId: '1' }, BY);
    await expect.poll(() => shop.ledger.custody({ needsPerson: true })).toHaveLength(1);
    await shop.edit(GOOD);
    await expect.poll(shop.causes).toEqual([]);
    expect(await shop.rows()).toEqual(['a:1']);
  });

  it.each([
    ['tenant', { ...GOOD, type: 'placed', shop: 'y' }],
    ['route', { ...GOOD, type: 'other', shop: 'x' }],
  ])('that changes the %s is refused', async (_, edited) => {
    const handlers = (shop) =>
      route({
        by: { field: 'type' },
        to: { placed: shop.handler({ run: record, tenant: (order) => order.shop }) },
        otherwise: 'skip',
      });
    const shop = await shopAfter([{ ...BAD, type: 'placed', shop: 'x' }], { handlers });
    await shop.edit(edited);
    expect(await shop.refusal()).toMatch(/no longer leads to/);
    expect(await shop.rows()).toEqual([]);
  });

  it('of a message that had no key is refused if its route would skip it', async () => {
    const handlers = (shop) => route({ by: { field: 'type' }, to: { placed: shop.handler() }, otherwise: 'skip' });
    const shop = await shopAfter(['{ torn'], { handlers });
    await shop.edit({ ...GOOD, type: 'plaecd' });
    expect(await shop.refusal()).toMatch(/route would skip it/);
    expect(await shop.bodyOf()).toBe('{ torn');
  });

  it('that leaves the fingerprint as it was runs, and no older copy does', async () => {
    const handlers = (shop) => shop.handler({ run: record, fingerprint: { version: 1, pick: ({ id }) => id } });
    const shop = await shopAfter([BAD, BAD], { handlers });
    await shop.edit(GOOD, '2');
    await expect.poll(shop.rows).toEqual(['a:1']);
    await shop.ledger.redrive({ custodyId: '1' }, BY);
    await expect.poll(shop.causes).toEqual([]);
    expect(await shop.rows()).toEqual(['a:1']);
  });

  it('may change only what an earlier step has left out of its fingerprint', async () => {
    const first = { workflow: 'first', fingerprint: { version: 1, pick: ({ id, item }) => [id, item] } };
    const handlers = (shop) => [shop.handler(first), shop.handler({ run: record })];
    const shop = await shopAfter([{ ...BAD, item: 'hat' }], { handlers });
    await shop.edit({ ...GOOD, item: 'coat' });
    expect(await shop.refusal()).toMatch(/payload that first has already had/);
    await shop.edit({ ...GOOD, item: 'hat' });
    await expect.poll(shop.causes).toEqual([]);
    expect(await shop.rows()).toEqual(['a', 'a:1']);
  });

  it('of a message that had no key runs as any message, and never alters another operation', async () => {
    const shop = await shopAfter([BAD, '{ torn', '{ torn too']);
    await shop.edit(GOOD, '2');
    await shop.edit({ id: 'b', total: 2 }, '3');
    await expect.poll(shop.causes).toEqual(['terminal-failure', 'conflict']);
    expect([await shop.rows(), await shop.stateOf('a')]).toEqual([['b:2'], 'terminal-failure']);
  });

  it('is refused for a second person, while the first one waits and after it has been applied', async () => {
    const shop = await shopAfter([BAD]);
    const { version: basedOn } = await shop.operating.correctionOf({ custodyId: '1' });
    await shop.worker.stop();
    await shop.edit({ id: 'a', total: -2 }, '1', { basedOn });
    await expect(shop.edit(GOOD, '1', { basedOn })).rejects.toThrow(/already waiting/);
    await shop.start();
    await expect.poll(() => shop.ledger.custody({ needsPerson: true })).toHaveLength(1);
    await expect(shop.edit(GOOD, '1', { basedOn })).rejects.toThrow(/changed since you read it/);
  });

  it('is stored encrypted', async () => {
    const shop = await shopAfter([BAD]);
    await shop.worker.stop();
    const flip = (given) => Uint8Array.from(given, (byte) => byte ^ 0xff);
    const ledger = shop.ledger.withEncryption({ encrypt: flip, decrypt: flip });
    await ledger['~store'].operating.edit({ custodyId: '1' }, { body: bytes(GOOD), ...BY });
    const { rows } = await ledger.query(`select draft_body from ${shop.ledger.schema}.custody`);
    expect(Buffer.from(rows[0].draft_body)).toEqual(Buffer.from(flip(bytes(GOOD))));
    await shop.start(ledger);
    await expect.poll(shop.rows).toEqual(['a:1']);
  });
});

describe('a corrected message', () => {
  it('replaces a failure whose message was discarded, and its copies are duplicates', async () => {
    const shop = await shopAfter([BAD, GOOD, GOOD]);
    await shop.ledger.discard({ custodyId: '1' }, BY);
    await shop.replace('2');
    await expect.poll(shop.causes).toEqual([]);
    expect([await shop.rows(), (await shop.inspect('a')).conflicts]).toEqual([['a:1'], []]);

    await shop.ledger.erase({ keys: ['a'] }, BY);
    expect((await shop.ledger.actions()).find(({ action }) => action === 'replace').reason).toBe('[erased]');
  });

  it("takes the failure's place in its ordering key", async () => {
    const shop = await shopAfter([BAD, { id: 'b', total: 2 }], { consumer: { holdFollowers: true } });
    await shop.deliver(GOOD);
    expect(await shop.replace('3')).toEqual({ custodyId: '1' });
    await expect.poll(shop.causes).toEqual([]);
    expect(await shop.rows()).toEqual(['a:1', 'b:2']);
  });

  it('is charged under a new provider key', async () => {
    const keys = [];
    const attempt = async ({ total }, { idempotencyKey }) => {
      keys.push(idempotencyKey);
      return total < 0 ? notApplied('declined', { retry: false }) : confirmed('ch_1');
    };
    const shop = await shopAfter([BAD, GOOD], charges({ attempt }));
    await shop.replace('2');
    await expect.poll(shop.rows).toEqual(['ch_1']);
    expect(new Set(keys).size).toBe(2);
  });

  it('that was run separately does not replace too', async () => {
    const shop = await shopAfter([BAD, GOOD, GOOD]);
    await shop.ledger.redrive({ custodyId: '2' }, { ...BY, separately: true });
    await expect.poll(shop.causes).toEqual(['terminal-failure', 'conflict']);
    await shop.replace('3');
    expect(await shop.refusal('3')).toMatch(/run separately/);
    expect([await shop.rows(), await shop.causes()]).toEqual([['a:1'], ['terminal-failure', 'conflict']]);
  });

  it('does not give its result to a worker that had read the old payload', async () => {
    const shop = await shopAfter([BAD]);
    await shop.worker.stop();
    await shop.ledger.discard({ custodyId: '1' }, BY);
    await shop.ledger.redrive({ workflow: 'record', key: 'a' }, BY);
    const [frozen, thawed] = [latch(), latch()];
    const reserve = async (real, takeovers) => {
      frozen.open();
      await thawed.opened;
      return real(takeovers);
    };
    await shop.start(tampered(shop.ledger, { reserve }), { source: shop.broker.source('slow'), name: 'slow' });
    shop.broker.send('slow', BAD);
    await frozen.opened;

    await shop.start();
    await shop.deliver(BAD);
    await shop.edit(GOOD, (await shop.ledger.custody())[0].custodyId);
    await expect.poll(shop.rows).toEqual(['a:1']);
    thawed.open();
    await shop.broker.drained('slow');
    expect(await shop.ledger.custody({ consumer: 'slow' })).toMatchObject([{ cause: 'conflict' }]);
  });
});

describe('nothing takes the place of an operation', () => {
  const decline = async () => notApplied('declined', { retry: false });
  const failing = (onFailure) => ({ handlers: (shop) => shop.handler({ run: record, onFailure }) });
  const lost = () => provider({ script: ['lose-reply'] }).attempt;
  const abandon = ({ ledger }) => ledger.resolve({ workflow: 'record', key: 'a' }, { outcome: 'abandoned', ...BY });
  const declareLoss = ({ ledger }) => ledger.declareLoss({ since: new Date(Date.now() - 60_000), ...BY });

  it.each([
    ['that succeeded', { handlers: (shop) => shop.handler() }, /had its effect/],
    ['whose call is unknown', charges({ attempt: lost() }), /outcome is not known/],
    ['that was abandoned', charges({ attempt: lost() }), /outcome is not known/, abandon],
    ['whose call is pending', charges({ attempt: async () => pending('p', { within: '1h' }) }), /not known/],
    ['whose call may have been lost', charges({ attempt: decline }), /lost commits/, declareLoss],
    ['whose onFailure committed', failing((order, _, { tx }) => insert(tx, order)), /onFailure/],
    ['that is compensated', failing(async () => handled('refunded')), /onFailure/],
  ])('%s', async (_, setup, why, next = async (_shop) => {}) => {
    const shop = await shopAfter([BAD, GOOD], setup);
    await next(shop);
    const [conflict] = await shop.ledger.custody({ cause: 'conflict' });
    await expect(shop.replace(conflict.custodyId)).rejects.toMatchObject({
      code: 'NOT_CORRECTABLE',
      message: expect.stringMatching(why),
    });
  });

  it('whose effect is reported after the edit was accepted', async () => {
    const shop = await shopAfter([BAD], charges({ attempt: decline }));
    const { fingerprint } = await shop.inspect('a');
    await shop.worker.stop();
    await shop.edit(GOOD);
    await shop.ledger.complete({ workflow: 'record', key: 'a' }, confirmed('ch_late'));
    await shop.start();
    expect(await shop.refusal()).toMatch(/had its effect/);
    expect([(await shop.inspect('a')).fingerprint, await shop.bodyOf()]).toEqual([fingerprint, JSON.stringify(BAD)]);
  });
});
