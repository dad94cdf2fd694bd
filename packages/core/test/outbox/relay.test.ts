import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { latch, openShop } from '../worker/shop.ts';
import { addAll, refused, scripted, startRelay, textOf, until } from './post.ts';

const person = { by: 'ann', reason: 'looked at it' };
const LIMITS = { entries: 10, perKey: 5, bytes: 1e6, leaseMs: 60_000 };
const newClaim = () => ({ destination: 'out', token: randomUUID() });
const idsOf = ({ entries }) => entries.map(({ id }) => id);
const published = (ids) => ids.map((id) => ({ id, kind: 'published', brokerId: undefined }));

describe('the relay', () => {
  it('lets nothing overtake a refused entry, while other keys move', async () => {
    const { ledger } = await openShop();
    let refusing = true;
    const out = scripted((text) => (refusing && text === 'a1' ? refused() : undefined));
    const [first] = await addAll(ledger, ledger, ['a1', 'a2', 'b1']);
    await startRelay(ledger, { out });
    await startRelay(ledger, { out });
    await until(() => expect(out.arrived).toContain('b1'));
    await addAll(ledger, ledger, ['a3', 'b2']);

    await until(() => expect(out.arrived).toEqual(['b1', 'b2']));
    expect((await ledger.outbox())[0]).toMatchObject({ id: first, state: 'pending', reason: 'not now', behind: 2 });
    refusing = false;
    await until(() => expect(out.arrived).toEqual(['b1', 'b2', 'a1', 'a2', 'a3']));
    expect(new Set(out.sent.filter((sent) => textOf(sent) === 'a1').map(({ id }) => id))).toEqual(new Set([first]));
  });

  it.each([
    ['redrive', 'redriven', ['b1', 'a1', 'a2']],
    ['discard', 'discarded', ['b1', 'a2']],
  ] as const)('blocks one key on a permanent refusal, until a person says %s', async (action, kind, arrivals) => {
    const shop = await openShop();
    let refusing = true;
    const out = scripted((text) => (refusing && text === 'a1' ? refused(true) : undefined));
    const run = async (_, { outbox }) => {
      for (const body of ['a1', 'a2', 'b1']) await outbox.add('out', { body, orderingKey: body[0] });
    };
    await shop.start(shop.handler({ run }), {}, { destinations: { out } });
    shop.send({ id: 'o' });

    await until(() => expect(shop.logged.filter(({ level }) => level === 'error')).toHaveLength(1));
    const [blocked, follower] = await shop.ledger.outbox();
    expect(blocked).toMatchObject({ state: 'blocked', sends: 1, behind: 1, operation: { key: 'o' } });
    expect(follower).toMatchObject({ state: 'pending', sends: 0 });
    expect(await shop.ledger.outbox({ state: 'blocked' })).toHaveLength(1);
    expect(await shop.ledger.outbox({ after: blocked.id })).toMatchObject([{ id: follower.id }]);
    expect(await shop.ledger.unblock(follower, { action, ...person })).toBe(false);

    refusing = false;
    expect(await shop.ledger.unblock(blocked, { action, ...person })).toBe(true);
    await until(() => expect(out.arrived).toEqual(arrivals));
    expect((await shop.inspect('o')).history.at(-1)).toMatchObject({ kind, by: 'ann' });
  });

  it('refuses a decision that names no entry, action or person', async () => {
    const { ledger } = await openShop();
    const entry = { id: randomUUID() };
    await expect(ledger.unblock({ id: '7' }, { action: 'redrive', ...person })).rejects.toThrow('UUID');
    await expect(ledger.unblock(entry, person as never)).rejects.toThrow("'redrive' or 'discard'");
    await expect(ledger.unblock(entry, { action: 'redrive', ...person, by: ' ' })).rejects.toThrow('by must be text');
    expect(await ledger.unblock(entry, { action: 'redrive', ...person })).toBe(false);
  });

  it('serves one destination while another hangs, and leaves those of other relays alone', async () => {
    const { ledger } = await openShop();
    const revived = latch();
    const [dead, out] = [scripted(() => revived.opened), scripted()];
    await addAll(ledger, ledger, ['a1'], 'dead');
    await addAll(ledger, ledger, ['a1'], 'foreign');
    await startRelay(ledger, { dead, out });
    await until(() => expect(dead.sent).toHaveLength(1));
    await addAll(ledger, ledger, ['a2']);

    await until(() => expect(out.arrived).toEqual(['a2']));
    expect(await ledger.outbox({ destination: 'dead' })).toMatchObject([{ sends: 1 }]);
    expect(await ledger.outbox({ destination: 'foreign' })).toMatchObject([{ sends: 0 }]);
    revived.open();
  });

  it.each([
    ['throws', (messages) => Promise.reject(new Error(`cannot send ${textOf(messages[0])}`))],
    ['gives no results', async () => []],
    ['gives something else', async () => [{ ok: true }]],
  ])('counts a send as unknown when the publisher %s', async (_, publish) => {
    const { ledger } = await openShop();
    await addAll(ledger, ledger, ['card 4242424242424242']);
    await startRelay(ledger, { out: { ...scripted(), publish } });
    await until(async () => expect((await ledger.outbox())[0].unknownSends).toBeGreaterThan(1));
    expect(JSON.stringify(await ledger.outbox())).not.toContain('42424242');
  });

  it('marks the send in flight when it stops, starts no other, and closes the publisher once', async () => {
    const { ledger } = await openShop();
    const answer = latch();
    const out = scripted(() => answer.opened);
    const [, second] = await addAll(ledger, ledger, ['a1', 'a2']);
    const relay = await startRelay(ledger, { out, alias: out });
    await until(() => expect(out.sent).toHaveLength(1));

    const stopped = relay.stop();
    await ledger.outbox();
    expect(out.closed).toBe(0);
    answer.open();
    await stopped;
    expect(out.closed).toBe(1);
    expect(await ledger.outbox()).toMatchObject([{ id: second, sends: 0, unknownSends: 0 }]);
  });
});

describe('claims', () => {
  it('fences a relay whose lease ran out, and counts its sends as unknown', async () => {
    const { ledger } = await openShop();
    const store = ledger['~store'].outbox;
    const ids = await addAll(ledger, ledger, ['a1', 'a2']);
    const [late, next] = [newClaim(), newClaim()];
    await store.claim(late, { ...LIMITS, leaseMs: 0 });
    await until(async () => expect(await store.due(['out', 'other'])).toEqual(['out']));
    expect(idsOf(await store.claim(next, LIMITS))).toEqual(ids);

    expect(await store.renew(late, 60_000)).toBe(false);
    const stale = ids.map((id) => ({ id, kind: 'blocked' as const, reason: 'stale', sent: true }));
    expect(await store.settle(late, stale)).toBe(false);
    expect(await ledger.outbox()).toMatchObject(ids.map(() => ({ state: 'pending', sends: 2, unknownSends: 1 })));
    expect(await store.due(['out'])).toEqual([]);
    expect(await store.settle(next, published(ids))).toBe(true);
  });

  it('gives nothing of a key that another claim has, and looks at its followers only once', async () => {
    const { ledger } = await openShop();
    const store = ledger['~store'].outbox;
    const bodies = Array.from({ length: 12 }, (_, n) => `a${n}`);
    const ids = await addAll(ledger, ledger, bodies);
    const first = newClaim();
    expect(idsOf(await store.claim(first, LIMITS))).toEqual(ids.slice(0, 5));
    expect(await store.claim(newClaim(), LIMITS)).toEqual({ entries: [], more: false });
    expect(await store.due(['out'])).toEqual([]);

    await store.settle(first, published(ids.slice(0, 5)));
    expect(idsOf(await store.claim(newClaim(), LIMITS))).toEqual(ids.slice(5, 10));
  });

  it('takes one entry that is above the limit of bytes, and no more', async () => {
    const { ledger } = await openShop();
    const [first] = await addAll(ledger, ledger, ['a1', 'a2', 'b1']);
    const claimed = await ledger['~store'].outbox.claim(newClaim(), { ...LIMITS, bytes: 1 });
    expect(claimed).toMatchObject({ entries: [{ id: first }], more: true });
  });
});
