import { randomUUID } from 'node:crypto';
import { createOutbox } from 'quittance';
import { expect, test } from 'vitest';
import { scripted, startRelay } from '../../packages/core/test/outbox/post.ts';
import { archiveOn } from '../../packages/core/test/retention/archive.ts';
import { releaseIn, reservationOf } from '../../packages/postgres/test/suite/bench.ts';
import { benchIn, bystander, ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { sized } from '../size.ts';

/** How many pages of the outbox an empty claim reads. It stands for the claim's time, which no test can rely on. */
async function pagesPerClaim(database) {
  const pagesSoFar = async () => {
    // A backend reports its counts as it exits.
    const ledgers = `select from pg_stat_activity where datname = current_database() and application_name = 'ledger'`;
    await expect.poll(() => database.query(ledgers)).toEqual([]);
    const [{ pages }] = await database.query(`
      select (heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::integer as pages
        from pg_statio_user_tables where relname = 'outbox'`);
    return pages;
  };
  const before = await pagesSoFar();
  const ledger = ledgerFor({ connectionString: database.url, application_name: 'ledger' });
  const limits = { entries: 500, perKey: 1, bytes: 1e6, leaseMs: 1_000 };
  await ledger['~store'].outbox.claim({ destination: 'out', token: randomUUID() }, limits);
  await ledger.close();
  return (await pagesSoFar()) - before;
}

test('an old snapshot slows claims until vacuum can run, and loses no outbox entry', { timeout: 900_000 }, async () => {
  const database = await freshDatabase();
  const ledger = ledgerFor({ connectionString: database.url, application_name: 'ledger' });
  await ledger.migrate();
  await database.query('alter table quittance.outbox set (autovacuum_enabled = off)');
  const snapshot = await bystander(database, 'set transaction isolation level repeatable read; select');
  const bodies = Array.from({ length: sized({ small: 3_000, full: 100_000 }) }, (_, index) => String(index));
  const outbox = createOutbox({ ledger, destinations: ['out'] });
  const adder = await bystander(database, `set application_name = 'ledger'`);
  for (const body of bodies) await outbox.add(adder, 'out', { body });
  await adder.query('commit');
  await adder.end();

  const oldestAge = async () => (await ledger.outbox({ limit: 1 }))[0]?.ageMs;
  const firstAge = await oldestAge();
  await expect.poll(oldestAge).toBeGreaterThan(firstAge);
  const out = scripted();
  const relay = await startRelay(ledger, { out });
  await expect.poll(oldestAge, { interval: 250, timeout: 840_000 }).toBeUndefined();
  expect(out.arrived.sort()).toEqual(bodies.sort());
  await relay.stop();
  await ledger.close();

  const afterVacuum = () => database.query('vacuum analyze quittance.outbox').then(() => pagesPerClaim(database));
  const pagesWhileHeld = await afterVacuum();
  await snapshot.query('commit');
  await expect.poll(afterVacuum).toBeLessThan(pagesWhileHeld / 4);
});

test('three pruners under traffic and a short statement timeout leave unresolved work alone', async () => {
  const database = await freshDatabase();
  const { store, query, arrive, finish, expire, keys, inspect } = archiveOn(await benchIn(database));
  const call = `insert into quittance.calls (operation_id, fence, deadline, provider_key) values ($1, 1, now(), 'k')`;
  for (const key of ['indeterminate', 'pending-effect']) {
    const { snapshot } = await arrive(key);
    await query(call, [Number.parseInt(snapshot.operationId, 10)]);
    await query('update quittance.operations set first_intent_at = now() where key = $1', [key]);
    if (key === 'indeterminate')
      await releaseIn(store, reservationOf(snapshot), { kind: 'failed', reason: 'no reply', delayMs: 0 });
  }
  await finish('done');
  await expire();
  const expired = 3_000;
  await query(`
    insert into quittance.operations (workflow, key, tenant, state, retained_until, created_at, lease_started_at,
                                      lease_expires_at, retention_ms, fingerprint_version, fingerprint, contract,
                                      delivery_id, consumer, via, scope)
    select workflow, key || n, tenant, state, retained_until + (n - ${expired / 2}) * interval '1 ms', created_at,
           lease_started_at, lease_expires_at, retention_ms, fingerprint_version, fingerprint, contract,
           delivery_id, consumer, via, scope
      from quittance.operations, generate_series(2, ${expired}) n where key = 'done';
    analyze`);
  const unresolved = async () =>
    (await Promise.all(['indeterminate', 'pending-effect'].map(inspect))).map(({ retainedUntil, ...rest }) => rest);
  const before = await unresolved();
  expect(before).toMatchObject([{ state: 'effect-indeterminate' }, { state: 'pending-effect' }]);

  const pruners = [1, 2, 3].map(() => ledgerFor({ connectionString: database.url, statement_timeout: 1_000 }));
  const fresh = [];
  let pruning = true;
  const traffic = async () => {
    while (pruning) {
      const key = `new${fresh.length}`;
      fresh.push(key);
      await finish(key);
    }
  };
  const passes = Promise.all(pruners.map((ledger) => ledger.prune())).finally(() => {
    pruning = false;
  });
  const [counts] = await Promise.all([passes, traffic()]);

  expect(counts.reduce((sum, count) => sum + count)).toBe(expired);
  expect(await keys()).toEqual(['indeterminate', 'pending-effect', ...fresh].sort());
  expect(await unresolved()).toEqual(before);
});
