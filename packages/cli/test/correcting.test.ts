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
