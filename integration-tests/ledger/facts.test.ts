import { expect, it } from 'vitest';
import { databaseAt, freshDatabase, nativeServer } from '../servers/index.ts';
import { ledgerFor, plainRole } from './subject.ts';

async function factsAt(connectionString) {
  const ledger = ledgerFor({ connectionString });
  const { durability, weakLinks } = await ledger['~store'].operating.facts().finally(() => ledger.close());
  return { durability, weakLinks: weakLinks.filter(({ code }) => !code.startsWith('schema-')) };
}

// No Neon runs here. This is plain Postgres with Neon's settings, on which nothing is written.
it('does not call Neon unsafe for its fsync, as long as commits wait for its safekeepers', async () => {
  const database = databaseAt(await nativeServer('postgres'), 'postgres');
  await database.query(`alter database postgres set neon.timeline_id = '${'0'.repeat(32)}'`);
  async function factsWith(settings) {
    for (const setting of settings) await database.query(`alter system set ${setting}`);
    await database.query('select pg_reload_conf()');
    return async () => {
      const { durability, weakLinks } = await factsAt(database.url);
      return [durability, ...weakLinks.map(({ code }) => code)];
    };
  }
  const unsafe = [expect.stringContaining('fsync is off'), 'fsync-off', 'full-page-writes-off'];
  await expect.poll(await factsWith(['fsync = off', 'full_page_writes = off'])).toEqual(unsafe);
  await expect
    .poll(await factsWith(['synchronous_standby_names = walproposer']))
    .toEqual([expect.stringMatching(/^Neon .* quorum of its safekeepers/)]);
  await expect.poll(await factsWith(['synchronous_commit = local'])).toEqual(unsafe);
});

it('warns of the foreign tables that the role can write, by whatever way', async () => {
  const database = await freshDatabase();
  const role = await plainRole(database);
  await database.query(`
    create extension postgres_fdw;
    create server other foreign data wrapper postgres_fdw options (host '${database.host}', port '${database.port}');
    create foreign table direct (id int) server other;
    create foreign table only_read (id int) server other;
    create foreign table not_updatable (id int) server other options (updatable 'false');
    create table parent (id int) partition by range (id);
    create foreign table part partition of parent default server other;
    create foreign table viewed (id int) server other;
    create view front as select * from viewed;
    create foreign data wrapper bare;
    create server nowhere foreign data wrapper bare;
    create foreign table unusable (id int) server nowhere;
    grant select on all tables in schema public to ${role.name}`);
  expect((await factsAt(role.url)).weakLinks).toEqual([]);
  await database.query(`grant insert on direct, not_updatable, parent, front, unusable to ${role.name}`);
  expect((await factsAt(role.url)).weakLinks).toMatchObject([
    { code: 'foreign-tables', problem: expect.stringContaining('(direct, part, viewed)') },
  ]);
});
