import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

const BY = { by: 'ann', reason: 'mended' };

const letters = (from: number, to: number, dueAt = 'null::timestamptz'): string => `
  insert into quittance.custody (holds_followers, consumer, content_hash, cause, reason, envelope, due_at)
  select false, 'orders', int4send(n), 'malformed', 'Bad at ' || n, '', ${dueAt} from generate_series(${from}, ${to}) n`;

async function open() {
  const database = await freshDatabase();
  const ledger = ledgerFor({ connectionString: database.url });
  await ledger.migrate();
  const other = new pg.Client(database.url);
  await other.connect();
  onTestFinished(() => other.end());
  const dead = async () =>
    (await database.query('select id::int from quittance.custody where due_at is null order by id')).map(
      ({ id }) => id,
    );
  return { database, ledger, other, dead };
}

it.each(['redrive', 'discard'] as const)(
  'does not %s what was committed after its preview had read',
  async (action) => {
    const { database, ledger, other, dead } = await open();
    await database.query(letters(1, 1, 'now()'));
    // Both have a lower id and an earlier time than what the preview sees.
    await other.query(`begin; update quittance.custody set due_at = null; savepoint s; ${letters(2, 2)}`);
    await database.query(letters(3, 3));
    const { token: preview, matched } = await ledger.preview({}, { action });
    await other.query('commit');
    expect(matched).toBe(1);
    expect(await ledger[`${action}All`]({}, { ...BY, preview })).toEqual({ matched: 1, done: 1 });
    expect(await dead()).toEqual([1, 2]);
  },
);

it.each(['redrive', 'discard'] as const)(
  'does not %s what fails again while the action is under way',
  async (action) => {
    const { database, ledger, other, dead } = await open();
    await database.query(letters(1, 2));
    await other.query(
      `begin; update quittance.custody set due_at = now() where id = 2; update quittance.custody set due_at = null where id = 2`,
    );
    const result = ledger[`${action}All`]({}, BY);
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
    await expect.poll(() => database.query(waiting), { interval: 20 }).toHaveLength(1);
    await other.query('commit');
    expect(await result).toEqual({ matched: 2, done: 1 });
    expect(await dead()).toEqual([2]);
  },
);

it("takes rows from a dump or the last release, and none that reuses a lost transaction's id", async () => {
  const { database, ledger, dead } = await open();
  await database.query(
    `${letters(1, 3)}; update quittance.custody set changed_by = (array[null, '9000000000', '3'])[id]::xid8`,
  );
  const { token: preview, matched } = await ledger.preview({}, { action: 'discard' });
  expect(matched).toBe(3);
  await database.query('update quittance.custody set failed_at = clock_timestamp() where id = 3');
  await ledger.discardAll({}, { ...BY, preview });
  expect(await dead()).toEqual([3]);

  const elsewhere = (await open()).ledger.discardAll({}, { ...BY, preview });
  await expect(elsewhere).rejects.toThrow('another action, filter or ledger');
});

it('starts one action for a preview, and keeps how far it came', async () => {
  const { database, ledger, dead } = await open();
  await database.query(letters(1, 1_200));
  const { progressOf } = ledger['~store'].operating;
  const { token: preview } = await ledger.preview({}, { action: 'discard' });
  expect(await progressOf(preview)).toBeUndefined();
  const onProgress = (): never => {
    throw new Error('cut short');
  };
  const results = await Promise.allSettled([1, 2, 3].map(() => ledger.discardAll({}, { ...BY, preview, onProgress })));
  expect(results.filter(({ status }) => status === 'rejected')).toHaveLength(1);
  expect(await ledger.actions()).toHaveLength(1);
  expect(await progressOf(preview)).toMatchObject({ ...BY, state: 'stopped', matched: 1_200, done: 500 });
  expect(await dead()).toHaveLength(700);

  // One that was killed has said nothing.
  for (const [silence, state] of [
    ['10 s', 'running'],
    ['2 min', 'stopped'],
  ]) {
    await database.query(`update quittance.actions set active_at = now() - interval '${silence}'`);
    expect(await progressOf(preview)).toMatchObject({ state });
  }
});

it('finds the largest group among more errors than it reads', async () => {
  const { database, ledger } = await open();
  await database.query(`${letters(1, 6_000)};
    update quittance.custody set reason = translate(id::text, '0123456789', 'ghijklmnop') where id <= 5000`);
  const { groups, atLeast } = await ledger.failures();
  expect([atLeast, groups[0]?.count]).toEqual([true, 1_000]);
  expect((await ledger.failures({}, { exact: true })).groups).toHaveLength(5_001);
});
