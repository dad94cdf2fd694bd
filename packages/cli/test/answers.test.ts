import { absent, handled, notApplied, pending } from 'quittance';
import { expect, it, vi } from 'vitest';
import { visit } from '../../console/test/visitor.ts';
import { charging, inDoubt, openShop } from '../../core/test/change/scene.ts';
import { commandsOn, WHY } from './terminal.ts';

it('shows a pending call and a compensated failure, in the command and the console', async () => {
  const shop = await openShop();
  const answers = { a: pending('ch_1', { within: '1h' }), b: notApplied('declined', { retry: false }) };
  const worker = await shop.start(
    charging({ attempt: ({ id }) => answers[id], onFailure: () => handled('cancelled') }),
  );
  const outcomes = [];
  worker.on('attempt', ({ outcome }) => outcomes.push(outcome));
  for (const id of ['a', 'b']) shop.send({ id });
  await shop.drained();
  await expect.poll(() => outcomes.length).toBeGreaterThanOrEqual(3);
  expect(outcomes.sort()).toEqual(['compensated', 'pending', 'terminal']);

  const [{ run }, { open }] = [commandsOn(shop), await visit(shop.ledger)];
  for (const [key, claim, next] of [
    ['a', /took the call as "ch_1", and has given no result/, /The provider, by giving its result/],
    ['b', /That compensated it.*not a success/, /Nobody\./],
  ]) {
    const pages = [
      (await run('explain', 'record', key)).out,
      (await open(`/operation?workflow=record&key=${key}`)).text,
    ];
    for (const page of pages) {
      expect(page).toMatch(claim);
      expect(page).toMatch(next);
      expect(page).not.toContain('A person:');
    }
  }
  expect(await run('status')).toMatchObject({ code: 0, out: expect.stringContaining('1 (1 compensated)') });
  const compensated = await open((await open('/')).link('1 compensated'));
  expect(compensated.text.match(/ \w record /g)).toEqual([' b record ']);
  expect(JSON.parse((await run('list', '--compensated', '--json')).out).items).toMatchObject([{ key: 'b' }]);

  expect(await run('redrive', 'record', 'b', ...WHY)).toMatchObject({
    code: 1,
    err: expect.stringContaining('--compensated'),
  });
  expect((await run('redrive', 'record', 'b', '--compensated', ...WHY)).code).toBe(0);
  expect(await shop.stateOf('b')).toBe('received');
});

it('resolves a call under a new key', async () => {
  const { shop, payments, charge } = await inDoubt();
  expect((await commandsOn(shop).run('resolve', 'record', 'a', '--not-happened', '--new-key', ...WHY)).code).toBe(0);
  await shop.start(charge());
  await expect.poll(() => new Set(payments.keys).size).toBe(2);
});

it('says which unknown outcomes a resolve of many leaves to workers', async () => {
  const lookup = () => Promise.reject(new Error('It is down.'));
  const { shop } = await inDoubt({ handler: { lookup, retry: { delay: () => 60_000 } } });
  const { run } = commandsOn(shop);
  const resolveAll = (...more) => run('resolve', 'record', '--all', '--not-happened', ...more, ...WHY);
  const note = /Left out: 1 message .*list custody --cause indeterminate/;
  expect((await resolveAll('--dry-run')).out).toMatch(note);
  expect(JSON.parse((await resolveAll('--json')).out)).toMatchObject({ done: 0, leftToWorkers: 1 });
  expect((await resolveAll('--older-than', '1h')).out).not.toMatch(/Left out/);
  const [{ custodyId }] = await shop.ledger.custody();
  expect((await run('resolve', '--id', custodyId, '--not-happened', ...WHY)).err).toMatch(note);
  expect((await run('resolve', 'record', 'a', '--not-happened', ...WHY)).code).toBe(0);
});

it.each([
  ['a worker', new Date(), 1_000, /Left out: at least 1,000 messages/],
  ['a person', undefined, 0, /Left out: any message/],
])('stops counting what a resolve leaves out, where the oldest wait for %s', async (_, dueAt, leftToWorkers, note) => {
  const { shop } = await inDoubt();
  const [entry] = await shop.ledger.custody();
  const backlog = Array.from({ length: 5_000 }, (_, index) => ({ ...entry, custodyId: String(index + 1), dueAt }));
  const custody = vi
    .spyOn(shop.ledger, 'custody')
    .mockImplementation(async ({ after = 0, limit }) => backlog.slice(Number(after), Number(after) + limit));
  const preview = (...more) => commandsOn(shop).run('resolve', '--all', '--abandon', '--dry-run', ...more, ...WHY);
  expect((await preview()).out).toMatch(note);
  expect(custody).toHaveBeenCalledTimes(1);
  expect(JSON.parse((await preview('--json')).out)).toMatchObject({ matched: 1, leftToWorkers, atLeast: true });
});

it('names a worker, and no person, while an unknown call waits for absentAfter', async () => {
  const shop = await openShop();
  const attempt = () => Promise.reject(new Error('No reply.'));
  await shop.start(charging({ attempt, lookup: () => absent(), lookups: 1, absentAfter: '1h' }));
  shop.send({ id: 'a' });
  await shop.drained();
  await expect.poll(async () => (await shop.ledger.custody())[0]?.reason).toMatch(/the lookup found nothing/);
  const { state, statement } = JSON.parse((await commandsOn(shop).run('explain', 'record', 'a', '--json')).out);
  expect(state).toBe('effect-indeterminate');
  expect(statement.next).toEqual([expect.stringMatching(/^A worker of .*the lookup found nothing/)]);
});

it('answers a resolve that loses a race as it does one that comes later', async () => {
  const { shop } = await inDoubt();
  const { resolve } = shop.ledger;
  vi.spyOn(shop.ledger, 'resolve').mockImplementationOnce(async (operation, decision) => {
    await resolve(operation, { outcome: 'happened', effectId: 'ch_1', by: 'ann', reason: 'I saw it' });
    return resolve(operation, decision);
  });
  const { run } = commandsOn(shop);
  const lost = await run('resolve', 'record', 'a', '--not-happened', ...WHY);
  expect(lost).toMatchObject({ code: 3, err: expect.stringContaining('ann') });
  expect(await run('resolve', 'record', 'a', '--not-happened', ...WHY)).toEqual(lost);
});
