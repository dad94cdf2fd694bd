import { parse } from 'csv-parse/sync';
import { expect, it } from 'vitest';
import { failingShop } from '../../core/test/worker/failing-shop.ts';
import { commandsOn, WHY } from './terminal.ts';

/** Two older declines, and then three failures of an outage. */
async function incident() {
  const shop = await failingShop();
  await shop.fail({ '=1+1': 'Declined 1' });
  await shop.fail({ '007': 'Declined 2' });
  await shop.ledger.query(`update ${shop.ledger.schema}.custody set cause_since = now() - interval '3 days'`);
  await shop.fail({ a: 'Down for 1 s', b: 'Down for 2 s', c: 'Down for 30 s' });
  return { ...shop, ...commandsOn(shop) };
}

it('shows the groups, and lists and exports by the same filters', async () => {
  const { run, json } = await incident();
  expect((await run('failures')).out).toMatch(
    / 3 +record +terminal-failure .* ·{23}█ +Down.*\n.* 2 .* ·{24} +Declined 2/,
  );
  const { groups } = await json('failures', '--error', 'declined');
  const keys = async (...args) =>
    (await json('list', 'waiting', ...args)).items.map((item) => item.operation.key).sort();
  expect(await keys('--group', groups[0].id)).toEqual(['007', '=1+1']);
  expect(await keys('--since', ' 2H')).toEqual(['a', 'b', 'c']);
  expect(await keys('--since', '2020-01-01', '--until', '1d')).toEqual(['007', '=1+1']);
  expect(await run('failures', '--since', '2030-02-30')).toMatchObject({ code: 2 });
  expect((await run('discard', '--all', '--error', ' ', ...WHY)).err).toContain('--error is blank');

  const csv = async (...args) => parse((await run(...args, '--csv')).out, { bom: true, columns: true });
  expect(await csv('list', 'waiting', '--until', '1d')).toMatchObject([{ key: "'=1+1" }, { key: "'007" }]);
  expect(await csv('failures')).toMatchObject([{ count: '3' }, { count: '2', reason: 'Declined 2' }]);
  expect(await csv('list')).toHaveLength(5);
  expect(await csv('list', 'incidents')).toEqual([]);
});

it('redrives what a dry run saw, once, and leaves the older declines out', async () => {
  const { run, json, fail, faults, keys, rows } = await incident();
  const { out } = await run('redrive', '--since', '1h', '--dry-run');
  expect(out).toMatch(/^3 messages would be redriven/);
  const preview = ['--preview', /--preview (\S+)/.exec(out)[1], ...WHY];
  await fail({ d: 'Down for 4 s' });
  faults.clear();

  expect(await run('redrive', ...preview)).toMatchObject({ code: 1, err: expect.stringContaining('--preview is of') });
  expect(await json('redrive', '--since', '1h', ...preview)).toEqual({ matched: 3, done: 3, dryRun: false });
  await expect.poll(async () => (await rows()).sort()).toEqual(['a', 'b', 'c']);
  expect(await run('redrive', '--since', '1h', ...preview)).toMatchObject({
    code: 3,
    err: expect.stringContaining('Already done by "on-call"'),
  });
  expect(await keys()).toEqual(['007', '=1+1', 'd']);
});

it('does not reopen a named operation that has failed again since its dry run', async () => {
  const { run, json, keys, faults } = await incident();
  const redrive = ['redrive', 'record', 'a', '--tenant', 'acme'];
  const { preview } = await json(...redrive, '--dry-run');
  await run(...redrive, ...WHY);
  await expect.poll(keys).toContain('a');
  faults.clear();
  expect(await run(...redrive, '--preview', preview, ...WHY)).toMatchObject({ code: 3 });
  expect(await keys()).toContain('a');
});

it('discards several by their ids, and says which it cannot', async () => {
  const { run, keys } = await incident();
  const ids = ['--id', '1, 2,', '--id', '99'];
  expect((await run('discard', ...ids, '--dry-run')).out).toContain('1 message left out: No such message');
  expect(await run('discard', ...ids, ...WHY)).toMatchObject({ code: 4, out: expect.stringContaining('2 messages') });
  expect(await keys()).toEqual(['a', 'b', 'c']);
});
