import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { shopAfter } from '../../console/test/troubles.ts';
import { commandsOn, fileOf, WHY } from './terminal.ts';

it('shows, exports and edits a message only with --show-bodies', async () => {
  const body = '{"id":"a",\r\n"fault":"secret \u009b"}';
  const shop = await shopAfter(body);
  const { run, json } = commandsOn(shop);
  const taken = fileOf('taken', '');
  const output = `${taken}.json`;
  expect(JSON.stringify([await run('show', '1'), await json('show', '1')])).not.toMatch(/secret|base64/);
  expect((await run('show', '1', '--show-bodies')).out).toContain('"secret \\u009b"');
  expect(await run('export', '1', '--output', output)).toMatchObject({ code: 2 });
  expect(await run('export', '1', '--output', taken, '--show-bodies')).toMatchObject({ code: 1 });
  await run('export', '1', '--output', output, '--show-bodies');
  expect(readFileSync(output, 'utf8')).toBe(body);

  const edit = (content) => run('edit', '1', '--input', fileOf('new', content), '--show-bodies', '--json', ...WHY);
  expect(await edit(Buffer.alloc(10 * 2 ** 20 + 1))).toMatchObject({
    code: 1,
    err: expect.stringContaining('longer than'),
  });
  expect(await edit('{')).toMatchObject({ code: 1, out: expect.stringContaining('"refused"') });
  expect(await edit('{"id":"a"}')).toMatchObject({ code: 0, out: expect.stringContaining('"applied"') });
  await expect.poll(shop.causes).toEqual([]);
  expect([await shop.rows(), (await run('show', '1')).code]).toEqual([['a'], 3]);
});

it('lets a conflict replace a failure, and never a success', async () => {
  const shop = await shopAfter({ id: 'a', fault: true }, { id: 'a' }, { id: 'b' }, { id: 'b', n: 2 });
  const { run, json } = commandsOn(shop);
  expect((await json('show', '2', '--show-bodies')).conflict.difference).toContain('-  "fault": true,');
  expect(await run('replace', '3', ...WHY)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/effect.*NOT_CORRECTABLE/),
  });
  expect(await json('replace', '2', ...WHY)).toEqual({ custodyId: '1', outcome: 'applied' });
  await expect.poll(shop.rows).toEqual(['b', 'a']);
  expect((await run('explain', 'record', 'a')).out).toMatch(/given another payload \(\w+ for \w+\) by "on-call"/);
});

it('answers a repeated correction with who made it', async () => {
  const shop = await shopAfter({ id: 'a', fault: true }, { id: 'a' }, { id: 'b', fault: true });
  const { run, json } = commandsOn(shop);
  const edit = (body) => ['edit', '3', '--input', fileOf('new', body), '--show-bodies', ...WHY];
  for (const command of [['replace', '2', ...WHY], edit('{"id":"b"}')]) {
    expect(await run(...command)).toMatchObject({ code: 0 });
    expect(await run(...command)).toMatchObject({ code: 3, err: expect.stringContaining('Already done by on-call') });
    expect(await json(...command)).toMatchObject({ alreadyDone: true, decided: { by: 'on-call' } });
  }
  await expect.poll(shop.causes).toEqual([]);
  expect(await run(...edit('{"id":"b","n":2}'))).toMatchObject({ code: 3, err: expect.stringContaining('was edited') });
});

it('keeps a correction that waits for a worker, though its operation is redriven', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  const { run, json } = commandsOn(shop);
  await shop.worker.stop();
  await run('edit', '1', '--input', fileOf('new', '{"id":"a"}'), '--show-bodies', '--wait', '1ms', ...WHY);
  expect(await run('redrive', 'record', 'a', ...WHY)).toMatchObject({
    code: 3,
    err: expect.stringContaining('offered a correction'),
  });
  expect((await json('explain', 'record', 'a')).statement.next.join()).not.toContain('unless a person says so');

  const ran = [];
  await shop.start(shop.handler({ run: (order, { tx }) => tx.query('select $1::int', [ran.push(order)]) }));
  await expect.poll(shop.causes).toEqual([]);
  expect(ran).toEqual([{ id: 'a' }]);
});

it('does not call an edit applied because its message has gone', async () => {
  const shop = await shopAfter({ id: 'a', fault: true });
  await shop.worker.stop();
  const editing = commandsOn(shop).json('edit', '1', '--input', fileOf('new', '{"id":"a"}'), '--show-bodies', ...WHY);
  await expect.poll(() => shop.ledger.actions()).toHaveLength(1);
  // As when a worker of the last release has run the first body, after that release's redrive.
  await shop.ledger.query(`delete from ${shop.ledger.schema}.custody`);
  expect(await editing).toMatchObject({ outcome: 'refused' });
});
