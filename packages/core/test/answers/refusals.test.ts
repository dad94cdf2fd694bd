import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { absent, confirmed, handled, ifNeverSent, notApplied, pending, retryLater, skipped } from 'quittance';
import { expect, onTestFinished, test } from 'vitest';
import { keyAfter } from '../../src/run/external/provider-key.ts';
import { BY, CHARGE, charging, inTurn, stage } from './stage.ts';

const LOST = new Error('socket hang up');

test("retryAfter waits for the provider's time, and spends no attempt", async () => {
  const limited = notApplied('429', { retryAfter: '20s' });
  const attempt = inTurn(limited, limited, limited, confirmed('ch_1'));
  const shop = await stage(charging({ attempt, retry: { attempts: 1 } }));
  await shop.deliver({ id: 'a' });
  await shop.advance('19s');
  expect(attempt.calls).toHaveLength(1);
  await shop.advance('45s');
  expect([await shop.notes(), attempt.keys(), (await shop.evidence()).attempts]).toEqual([['paid ch_1'], 1, 1]);
});

test('newKey gives the next call another key, which later calls keep', async () => {
  const attempt = inTurn(notApplied('stored', { newKey: true }), notApplied('busy'), confirmed('ch_1'));
  const shop = await stage(charging({ attempt }));
  await shop.deliver({ id: 'a' });
  await shop.advance('10s');
  const [first, ...rest] = attempt.calls.map(({ idempotencyKey }) => idempotencyKey);
  expect(rest).toEqual([keyAfter(first), keyAfter(first)]);
});

test('the key that follows another never changes', () => {
  expect(keyAfter('565a2d35-6ca5-8bbe-b57d-610ca0c0a8d3')).toBe('805db09d-b129-8ef1-bf0d-191561769f29');
});

test('there is no new key while an earlier call is in doubt', async () => {
  const attempt = inTurn(LOST, notApplied('stored', { newKey: true }));
  const shop = await stage(charging({ attempt, idempotencyWindow: '24h' }));
  await shop.deliver({ id: 'a' });
  await shop.advance('1m');
  expect([attempt.calls.length, attempt.keys(), await shop.needs()]).toEqual([5, 1, ['indeterminate']]);
});

test('an absence gives a new key only once it is decisive, and no repeat puts that off', async () => {
  const attempt = inTurn(LOST, confirmed('ch_1'));
  const terms = { idempotencyWindow: '24h', absentAfter: '2m', lease: { cap: '1m' } };
  const shop = await stage(charging({ attempt, lookup: () => absent({ newKey: true }), ...terms }));
  await shop.deliver({ id: 'a' });
  await shop.advance('175s');
  expect(attempt.calls).toHaveLength(1);
  await shop.advance('10s');
  expect([await shop.notes(), attempt.keys()]).toEqual([['paid ch_1'], 2]);
});

test('a person can ask for a new key, but only for a call that did not happen', async () => {
  const attempt = inTurn(LOST, confirmed('ch_1'));
  const shop = await stage(charging({ attempt }));
  await shop.deliver({ id: 'a' });
  await expect(shop.ledger.resolve(CHARGE, { outcome: 'abandoned', newKey: true, ...BY })).rejects.toThrow('only with');
  await shop.ledger.resolve(CHARGE, { outcome: 'not-happened', newKey: true, ...BY });
  await shop.advance('2s');
  expect([await shop.notes(), attempt.keys()]).toEqual([['paid ch_1'], 2]);
});

test("a lookup's refusal ends a call whose reply was lost, but only a final one", async () => {
  const lookup = inTurn(notApplied('maybe'), notApplied('declined', { retry: false }));
  const attempt = inTurn(LOST);
  const shop = await stage(charging({ attempt, lookup }));
  await shop.deliver({ id: 'a' });
  await shop.advance('10s');
  expect([attempt.calls.length, lookup.calls.length]).toEqual([1, 2]);
  expect(await shop.evidence()).toMatchObject({ state: 'terminal-failure', reason: 'declined' });
});

test('retry.delay is given what was thrown or answered', async () => {
  const [seen, busy] = [[], notApplied('busy')];
  const attempt = inTurn(busy, LOST, confirmed('ch_1'));
  const delay = (...given) => seen.push(given);
  const shop = await stage(charging({ attempt, idempotencyWindow: '24h', retry: { delay } }));
  await shop.deliver({ id: 'a' });
  await shop.advance('3s');
  expect(seen).toEqual([
    [1, busy],
    [2, LOST],
  ]);
});

test.each([
  [() => notApplied('x', { retryIn: '1s' }), /retryIn/],
  [() => notApplied('x', { retryAfter: Number.NaN }), /retryAfter/],
  [() => absent({ newkey: true }), /newkey/],
  [() => pending('x'), /pending\(\)/],
  [() => pending('', { within: '1h' }), /provider's id/],
  [() => retryLater('1s', { release: true }), /release/],
  [() => skipped('x', { all: true }), /all/],
  [() => handled(), /needs a reason/],
])('an answer refuses what it does not know: %s', (answer, words) => {
  expect(answer).toThrow(words);
});

test('ifNeverSent answers a refused connection, and throws a broken one again', async () => {
  const server = createServer((request) => request.socket.destroy());
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const clients = [() => fetch(url), () => once(get(url), 'response')];
  for (const ask of clients) await expect(ask().catch(ifNeverSent)).rejects.toThrow(/fetch failed|hang up/);

  await once(server.close(), 'close');
  for (const ask of clients) expect(await ask().catch(ifNeverSent)).toMatchObject({ outcome: 'not-applied' });
  // These are scripted, since they need a name server, or a host with two addresses.
  const failed = (code) => Object.assign(new Error(code), { code });
  expect(ifNeverSent(new Error('x', { cause: failed('ENOTFOUND') })).reason).toContain('ENOTFOUND');
  expect(() => ifNeverSent(new AggregateError([failed('ECONNREFUSED'), failed('ECONNRESET')], 'both'))).toThrow('both');
});
