import type { Ledger } from 'quittance';
import { expect, test } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { addBacklog, FOLLOWERS } from './backlog.ts';
import { deployFormerNames, startTraffic } from './traffic.ts';
import { explaining, type Work } from './work.ts';

/** The most rows that one scan may read. The smallest table of the backlog has 120,000, and the hot key 30,000. */
const MOST_ROWS = { traffic: 5_000, counts: 100_000 };
/** Walking a whole index of the backlog takes more. */
const MOST_IDLE_PAGES = 400;

/** The ledger's calls that are not checked. A new call fails the test until the traffic makes it, or it is named here. */
const UNCHECKED = [
  // It reads the few rows that say the ledger's version.
  'awaitsFinalize',
  // Rare, and by an operation's id.
  'exhaust',
  'separateKey',
  'recordLateWrite',
  'calls.restore',
  // It sends no statement.
  'calls.readData',
  // By the claim's token, in a table that holds only live claims.
  'outbox.renew',
  // A person asks, and they read what was asked for.
  'operating.traceOf',
  'operating.rowsOf',
  'operating.returnCustody',
  'operating.facts',
  'operating.otherShards',
  'operating.message',
  // By a custody row's id.
  'operating.correctionOf',
  'operating.draftOf',
  'operating.edit',
  'operating.replace',
  'custody.applyDraft',
];

function callsOf(port: object, prefix = ''): string[] {
  return Object.entries(port).flatMap(([name, member]) =>
    typeof member === 'function' ? prefix + name : callsOf(member, `${name}.`),
  );
}

function noting<Port extends object>(port: Port, made: Set<string>, prefix = ''): Port {
  const members = Object.entries(port).map(([name, member]) => [
    name,
    typeof member === 'function'
      ? (...args: unknown[]) => made.add(prefix + name) && member(...args)
      : noting(member, made, `${name}.`),
  ]);
  return Object.fromEntries(members);
}

/** Takes the statements so far, and describes those that did too much. */
function excess(done: Work[], mostRows: number): string[] {
  expect(done.length).toBeGreaterThan(10);
  const costly = done.splice(0).filter(({ rows, idlePages }) => rows > mostRows || idlePages > MOST_IDLE_PAGES);
  const lines = costly.map(({ scan, rows, idlePages, statement }) => [
    scan + statement,
    `${scan} read ${rows} rows and ${Math.max(idlePages, 0)} idle pages in: ${statement.slice(0, 130)}`,
  ]);
  return Object.values(Object.fromEntries(lines));
}

async function look(ledger: Ledger): Promise<void> {
  const { needsPerson, outbox, workflows } = await ledger.status();
  expect(needsPerson).toContainEqual(expect.objectContaining({ cause: 'invalid', count: 100_000, atLeast: true }));
  expect(needsPerson.map(({ cause }) => cause)).toEqual(expect.arrayContaining(['blocked', 'no-message']));
  expect(outbox).toMatchObject([{ destination: 'events', blocked: 1, atLeast: true }]);
  expect(workflows).toContainEqual(expect.objectContaining({ workflow: 'record', atLeast: true }));
  const { operating, bindings, custody } = ledger['~store'];
  await operating.attention();
  await operating.consumersOf(['record']);
  await operating.namesOf('orders');
  await operating.incidentsOf({ workflow: 'record', key: 'waits-2100', tenant: 'hot' });
  await bindings([{ consumer: 'orders', message: { body: null, headers: [] } }]);
  await ledger.incidents();
  for (const text of ['WAITS-2100', 'its-119999', '21']) expect((await ledger.search(text)).operations).not.toEqual([]);
  await operating.withEffect('x');
  await operating.surroundingsOf({ workflow: 'record', key: 'waits-2100', tenant: 'hot' });
  await operating.arrivals(60_000, 120);
  await operating.progressOf('none');
  const [largest] = (await ledger.failures()).groups;
  expect(largest).toMatchObject({ cause: 'invalid', atLeast: true });
  expect(await ledger.custody({ group: largest?.id })).toHaveLength(100);
  const some = await ledger.preview({ group: largest?.id }, { action: 'discard', limit: 500 });
  expect(some).toMatchObject({ matched: 500, limited: true });
  await custody.noteCrashes([
    { claim: { custodyId: '1', stamp: '0', token: '' }, crashes: { lapses: 0, loneReadings: 0 } },
  ]);
  expect(await ledger.custody({ needsPerson: true })).toHaveLength(100);
  for (const cause of ['unserved', 'overdue'] as const) expect(await ledger.custody({ cause })).toEqual([]);
}

test('no recurring statement reads the backlog, whatever the statistics say', { timeout: 420_000 }, async () => {
  const database = await freshDatabase();
  const done: Work[] = [];
  const made = new Set<string>();
  const open = (): Ledger => {
    const ledger = ledgerFor(explaining(database, done));
    return { ...ledger, '~store': noting(ledger['~store'], made) };
  };
  let ledger = open();
  await ledger.migrate();
  await database.query(`
    create table orders (id text);
    do $$ declare name text; begin
      for name in select tablename from pg_tables where schemaname = 'quittance' loop
        execute format('alter table quittance.%I set (autovacuum_enabled = off)', name);
      end loop;
    end $$`);

  await deployFormerNames(ledger);
  // The first worker keeps the plans that it made while every table was nearly empty.
  let traffic = await startTraffic(ledger, database);
  await traffic.round('small');
  await database.query('analyze');
  await traffic.round('analyzed');
  await addBacklog(database);
  // An operation far down the list of open ones loses its message.
  await database.query(`
    with gone as (delete from quittance.custody
                  where operation_id = (select id from quittance.operations where key = 'waits-2100') returning operation_id)
    insert into quittance.transitions (operation_id, kind) select operation_id, 'redriven' from gone`);
  const marked = `select count(*)::int as count from quittance.custody where marked_as = 'follower' and cause = 'follower'`;
  await expect.poll(async () => (await database.query(marked))[0]?.count, { interval: 1_000 }).toBe(FOLLOWERS);
  await expect.poll(() => database.query('select from quittance.unfinished where no_message')).toHaveLength(1);

  // Each entry that the marks left dead in an index costs one visit to its row.
  const whileMarking = done.splice(0).map((work) => ({ ...work, idlePages: 0 }));
  expect.soft(excess(whileMarking, MOST_ROWS.traffic), 'while followers are marked').toEqual([]);
  await ledger['~store'].custody.due(['orders']);
  done.length = 0;

  const statistics = {
    'of an empty ledger': 'select',
    fresh: 'analyze',
    missing: `delete from pg_statistic where starelid::regclass::text like 'quittance.%'`,
  };
  for (const [name, change] of Object.entries(statistics)) {
    await database.query(change);
    await traffic.round(name.replaceAll(' ', '-'));
    expect(done.some(({ statement }) => statement.includes("'former-name'"))).toBe(true);
    expect.soft(excess(done, MOST_ROWS.traffic), `traffic, with statistics ${name}`).toEqual([]);
    await look(ledger);
    await traffic.stop();
    // The next worker's first heartbeat writes this segment of the search index.
    await database.query(`insert into quittance.search_segments (first_id, last_id, rewrite_at) values (1, 32768, now())
                          on conflict (last_id) do update set rewrite_at = now()`);
    ledger = open();
    traffic = await startTraffic(ledger, database);
    expect.soft(excess(done, MOST_ROWS.counts), `counts and a restart, with statistics ${name}`).toEqual([]);
  }
  expect(
    callsOf(ledger['~store'])
      .filter((call) => !made.has(call))
      .sort(),
  ).toEqual(UNCHECKED.toSorted());
  expect((await ledger.status({ exact: true })).needsPerson).toContainEqual(
    expect.objectContaining({ cause: 'invalid', count: 120_000, atLeast: undefined }),
  );
});
