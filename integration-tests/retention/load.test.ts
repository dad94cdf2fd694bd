import { expect, it } from 'vitest';
import { archiveOn, daysAgo } from '../../packages/core/test/retention/archive.ts';
import { admission } from '../../packages/postgres/test/suite/bench.ts';
import { benchIn, ledgerFor } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

const FINISHED = Number(process.env.EXPIRED_OPERATIONS ?? 10_000);
const OPEN = FINISHED / 10;

/** Half of the finished ones have a message time, and go into seven watermarks that the pruners contend for. */
const OLD_OPERATIONS = `
  insert into quittance.operations (workflow, key, tenant, state, owner, occurred_at, retained_until, created_at,
                                    lease_started_at, lease_expires_at, retention_ms, fingerprint_version, fingerprint,
                                    contract, delivery_id, consumer, via, message_id, scope, acked_at, ack_result)
  select 'orders', kind || n, case when timed then (n % 7)::text else '' end, state,
         case state when 'reserved' then gen_random_uuid() end, case when timed then at end, at + interval '1 day',
         at, at, at, 86400000, 1, sha256(n::text::bytea), 'c1', gen_random_uuid(), 'main', 'broker', n, 's1', at, 'accepted'
    from (select 'done' as kind, n, 'acknowledged' as state, n % 2 = 0 as timed, n as place
            from generate_series(1, ${FINISHED}) n
           union all
          select 'open', n, (array['received', 'reserved', 'terminal-failure'])[n % 3 + 1], false, n * 10
            from generate_series(1, ${OPEN}) n) old,
         lateral (select now() - interval '9 days' + place * interval '1 ms' as at) t
   order by place;
  insert into quittance.calls (operation_id, fence, deadline, provider_key)
  select id, 1, created_at, key from quittance.operations where state = 'terminal-failure';
  analyze`;

it('three pruners under traffic remove all that is finished and nothing else', { timeout: 900_000 }, async () => {
  const database = await freshDatabase();
  const { store, finish, settle, count } = archiveOn(await benchIn(database));
  await database.query(OLD_OPERATIONS);
  const oldestKeys = `select key from quittance.operations where key like 'done%' and tenant = ''
                       and retained_until < now() order by retained_until offset 400 limit 5`;

  let pruning = true;
  let fresh = 0;
  const traffic = async () => {
    while (pruning) {
      await finish(`new${fresh++}`, { occurredAt: daysAgo(0) });
      // Duplicates of the very operations that the pruners are about to take.
      const duplicates = (await database.query(oldestKeys)).map(({ key }) => admission(key));
      for (const [index, { gap, snapshot }] of (await store.admit(duplicates)).entries()) {
        expect(gap ?? snapshot?.state).toMatch(/^(tombstone|acknowledged)$/);
        if (snapshot) await settle(snapshot, duplicates[index].arrival);
      }
    }
  };
  const pruners = [1, 2, 3].map(() => ledgerFor({ connectionString: database.url }));
  const startedAt = performance.now();
  const passes = Promise.all(pruners.map((ledger) => ledger.prune())).finally(() => {
    pruning = false;
  });
  const [counts] = await Promise.all([passes, traffic(), traffic()]);
  const seconds = (performance.now() - startedAt) / 1000;

  // An operation that a duplicate was being admitted to is left for a later pass.
  await database.query(`update quittance.operations set retained_until = now() where key like 'done%'`);
  const pruned = counts.reduce((sum, share) => sum + share);
  expect(pruned + (await pruners[0].prune())).toBe(FINISHED);
  expect(await count(`operations where key like 'open%'`)).toBe(OPEN);
  expect(await count('operations')).toBe(OPEN + fresh);
  expect(await count('deliveries')).toBe(OPEN + fresh);
  expect(await count('tombstones')).toBe(FINISHED / 2);
  expect(await count('watermarks')).toBe(7);

  const [{ bytes }] = await database.query(`select pg_total_relation_size('quittance.tombstones') as bytes`);
  console.info({ pruned, seconds, fresh, bytesPerTombstone: bytes / (FINISHED / 2) });
});
