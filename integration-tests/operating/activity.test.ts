import { expect, it } from 'vitest';
import { main } from '../../packages/cli/src/program.ts';
import { HOSTILE, troubled } from './troubled.ts';

const CHARGE = { workflow: 'charge', key: 'order-123' };
const as = (by: string) => ['--by', by, '--reason', `${by} looked`];

/** With an `answer`, a person is at the terminal. */
function commandOn({ database }, answer = undefined) {
  return async (...args: string[]) => {
    const written = { out: '', err: '' };
    const terminal = {
      out: (text) => (written.out += text),
      err: (text) => (written.err += text),
      ask: answer === undefined ? undefined : async () => answer,
    };
    return { code: await main([...args, '--database-url', database.url], terminal), ...written };
  };
}

it('lets one of several commands at the same moment decide, and tells the others who did', async () => {
  const scene = await troubled();
  const run = commandOn(scene);
  for (const command of [
    ['resolve', 'charge', 'order-123', '--happened', 'ch_1'],
    ['discard', '--id', '3'],
    ['pause', 'record'],
    ['redrive', 'record', HOSTILE],
  ]) {
    if (command[0] === 'redrive') {
      // Paused, the worker leaves the message due, so every command meets the same state.
      await expect.poll(async () => JSON.stringify((await scene.ledger.status()).workers)).toContain('"paused"');
    }
    const results = await Promise.all(['ann', 'bob', 'cy'].map((by) => run(...command, ...as(by))));
    const made = (await scene.ledger.actions({ action: command[0] })).filter(({ done }) => done);
    expect(made, command[0]).toHaveLength(1);
    const repeat = new RegExp(`Already done by ${made[0].by}, at .* UTC, because "${made[0].by} looked"`);
    expect(
      results.filter(({ out, err }) => repeat.test(out + err)),
      command[0],
    ).toHaveLength(2);
  }
  const [pause] = (await scene.ledger.status()).pauses;
  expect([pause, ...pause.also].map(({ by }) => by).sort()).toEqual(['ann', 'bob', 'cy']);
  expect(await scene.ledger.actions({ action: 'pause' })).toHaveLength(3);

  const otherwise = await run('resolve', 'charge', 'order-123', '--not-happened', ...as('dee'), '--json');
  expect(otherwise).toMatchObject({ code: 3, err: expect.stringContaining('it was resolved as happened (ch_1) by') });
  expect(JSON.parse(otherwise.out)).toMatchObject({ done: 0, alreadyDone: false, decided: { operation: CHARGE } });
});

it("asks a person before taking another charge's id, and only warns a script", async () => {
  const scene = await troubled();
  for (const id of ['a', 'b']) scene.broker.send('charges', { id });
  await scene.broker.drained('charges');
  const resolve = (key, answer) =>
    commandOn(scene, answer)('resolve', 'charge', key, '--happened', 'ch_1', ...as('ann'));
  expect(await resolve('order-123', 'no')).toMatchObject({ code: 0, err: '' });
  const warning = expect.stringMatching(/^Warning: "ch_1" is already the effect of .*charge "order-123"/);
  expect(await resolve('a', '')).toMatchObject({ code: 1, err: warning });
  expect(await scene.ledger.actions()).toHaveLength(1);
  expect(await resolve('a', ' Y ')).toMatchObject({ code: 0, err: warning });
  expect(await resolve('b', undefined)).toMatchObject({ code: 0, err: warning });
  expect(await scene.ledger.actions()).toHaveLength(3);
});

it('finds a decision by what it touched, alone or in bulk, and pages through them', async () => {
  const scene = await troubled();
  const { ledger } = scene;
  const run = commandOn(scene);
  await run('resolve', '--all', '--abandon', ...as('Ann'));
  await run('discard', '--all', '--cause', 'terminal-failure', ...as('bob'));
  await ledger.redrive({ workflow: 'record', key: HOSTILE }, { by: 'cy', reason: 'It has no message' });
  await run('discard', '--id', '3', ...as('dee'));
  const found = async (...args) => JSON.parse((await run('activity', '--json', ...args)).out).items.map(({ by }) => by);

  expect(await found()).toEqual(['dee', 'cy', 'bob', 'Ann']);
  expect(await found('charge', 'order-123')).toEqual(['Ann']);
  expect(await found('record', HOSTILE)).toEqual(['cy', 'bob']);
  expect(await found('record', HOSTILE, '--tenant', 'another')).toEqual([]);
  expect(await found('record', 'order-123')).toEqual([]);
  expect(await found('record')).toEqual(['cy', 'bob']);
  expect(await found('--id', '2')).toEqual(['bob']);
  expect(await found('--by', 'ANN')).toEqual(['Ann']);
  expect(await found('--action', 'discard', '--since', '1h')).toEqual(['dee', 'bob']);
  expect(await found('--until', '1h')).toEqual([]);
  const { next } = JSON.parse((await run('activity', '--json', '--limit', '3')).out);
  expect(await found('--after', next)).toEqual(['Ann']);
  expect((await run('activity')).out).toMatch(
    /dee +discarded +1 +custodyId "3" +dee looked\n.*cy +redriven +1 +record "<img/,
  );
});
