import { expect, it } from 'vitest';
import { bystander } from '../ledger/subject.ts';
import { tablesOf, versionOf } from './catalog.ts';
import { current, lastRelease } from './release.ts';
import { Service } from './service.ts';
import { Traffic } from './traffic.ts';

/** Set it to measure the migration of a large ledger. */
const operations = Number(process.env.LEDGER_OPERATIONS ?? 5_000);

const FINISHED_WORK = `
  insert into quittance.operations (
    created_at, workflow, state, lease_started_at, lease_expires_at, retained_until, retention_ms, effect_at,
    first_intent_at, acked_at, fingerprint_version, key, tenant, fingerprint, contract, delivery_id, consumer, via,
    message_id, scope, ack_result, effect_id)
  select created_at, workflow, state, lease_started_at, lease_expires_at, retained_until, retention_ms, effect_at,
         first_intent_at, acked_at, fingerprint_version, 'old-' || n, tenant, fingerprint, contract, gen_random_uuid(),
         consumer, via, 'old-' || n, scope, ack_result, effect_id
    from quittance.operations, generate_series(1, ${operations}) n where workflow = 'asked';
  insert into quittance.calls (operation_id, fence, deadline, answered_at, provider_key, result, answered_by, effect_id)
  select id, 1, now(), now(), gen_random_uuid(), 'confirmed', 'attempt', effect_id
    from quittance.operations where key like 'old-%';
  analyze`;

/** Records each DDL command, with the locks that keep writers from the given tables, and each rewrite of a table. */
const watchingDdl = (tables: string[]) => `
  create table ddl (tag text, blocks text[], lock_timeout text, builds_on text[]);
  create function note_ddl() returns event_trigger language plpgsql as $$
  declare
    watched regclass[] := '{${tables}}';
  begin
    insert into public.ddl
    select tg_tag,
           array(select relation::regclass::text from pg_locks
                  where pid = pg_backend_pid() and relation = any(watched)
                    and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')),
           current_setting('lock_timeout'),
           array(select indrelid::regclass::text from pg_event_trigger_ddl_commands() join pg_index on indexrelid = objid
                  where indrelid = any(watched));
  end $$;
  create function note_rewrite() returns event_trigger language plpgsql as $$
  begin
    insert into public.ddl values ('rewrite', '{}', '', '{}');
  end $$;
  create event trigger note_ddl on ddl_command_end execute function note_ddl();
  create event trigger note_rewrite on table_rewrite execute function note_rewrite()`;

/** Runs `step` with a long transaction in its way, which ends once the traffic has got past three of the step's waits. */
async function pastLongTransaction({ database }: Service, traffic: Traffic, step: () => Promise<void>) {
  traffic.longestRoundMs = 0;
  await traffic.flows(20);
  const usualMs = traffic.longestRoundMs;
  const writer = await bystander(database, `lock table ${await tablesOf(database)} in row exclusive mode`);
  const [{ pid }] = (await writer.query('select pg_backend_pid() as pid')).rows;
  let ended = false;
  const running = step().finally(() => {
    ended = true;
  });
  running.catch(() => {});

  const heldUp = () => database.query('select from pg_stat_activity where $1 = any(pg_blocking_pids(pid))', [pid]);
  for (let turn = 0; turn < 3; turn++) {
    await expect.poll(heldUp, { interval: 10 }).not.toEqual([]);
    await traffic.flows();
  }
  expect(ended).toBe(false);
  await writer.query('commit');
  const freedAt = performance.now();
  await running;
  const tookMs = performance.now() - freedAt;
  await traffic.flows();
  return {
    'took, once free (ms)': Math.round(tookMs),
    'longest round before (ms)': Math.round(usualMs),
    'longest round (ms)': Math.round(traffic.longestRoundMs),
  };
}

it('migrates and finalizes under traffic, which goes on while a long transaction is in the way', async () => {
  const released = await lastRelease();
  const service = await Service.on(released);
  const { database, broker } = service;
  const old = await service.start(released, { queues: ['traffic'] });
  service.send('traffic', 'model');
  await broker.drained('traffic');
  await expect.poll(() => database.query('select from quittance.operations where acked_at is null')).toEqual([]);
  await database.query(FINISHED_WORK);
  await database.query(watchingDdl(await tablesOf(database)));

  const ledger = service.ledger(current);
  const traffic = new Traffic(service);
  await traffic.flows(10);
  const migrate = await pastLongTransaction(service, traffic, () => ledger.migrate());
  await service.start(current, { queues: ['traffic'] });
  await old.stop();
  const finalize = await pastLongTransaction(service, traffic, () => ledger.migrate({ finalize: true }));
  await traffic.stop();

  expect(await versionOf(database)).toBe(5);
  const ddl = await database.query('select * from ddl');
  const builds = ddl.filter((command) => command.builds_on.length > 0);
  expect(builds).not.toEqual([]);
  expect(builds.filter(({ blocks }) => blocks.length > 0)).toEqual([]);
  expect(ddl.filter(({ tag }) => tag === 'rewrite')).toEqual([]);
  expect(ddl.filter((command) => command.blocks.length > 0 && command.lock_timeout === '0')).toEqual([]);
  expect(await service.effects()).toEqual(['model', ...traffic.sent].sort());
  expect(service.charges).toHaveLength(traffic.sent.length + 1);
  // The old worker's stop can fall between a message's reservation and its run.
  expect(service.complaints.filter((line) => !line.includes('The delivery was recalled before it ran.'))).toEqual([]);

  if (process.env.LEDGER_OPERATIONS) console.table({ migrate, finalize });
});
