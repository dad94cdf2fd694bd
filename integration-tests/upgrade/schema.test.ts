import { beforeAll, describe, expect, it } from 'vitest';
import { quittance } from '../../packages/cli/test/terminal.ts';
import { bystander, ledgerFor, plainRole } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';
import { psql } from '../servers/postgres-tools.ts';
import { shapeOf, versionOf } from './catalog.ts';
import { ANN, finishWaitingWork, leaveWaitingWork } from './open-work.ts';
import { current, lastRelease, type Release } from './release.ts';
import { Service } from './service.ts';

let released: Release;
beforeAll(async () => {
  released = await lastRelease();
});

async function handles(service: Service, id: string) {
  service.send('traffic', id);
  await service.broker.drained('traffic');
  expect(await service.effects()).toContain(id);
}

/** The shape of the last release's ledger after one undisturbed `migrate`. */
async function upgradedShape() {
  const service = await Service.on(released);
  await service.ledger(current).migrate();
  return shapeOf(service.database);
}

it("asks for a migration before it starts on the last release's ledger", async () => {
  const service = await Service.on(released);
  await expect(service.start(current)).rejects.toMatchObject({
    code: 'SCHEMA_TOO_OLD',
    message: expect.stringContaining('quittance migrate'),
  });
});

it('starts, works and migrates on a schema with additions that it does not know', async () => {
  const service = await Service.on(current);
  await service.database.query(`
    insert into quittance.additions (name) values ('from-a-later-release');
    create table quittance.later (id bigint primary key);
    alter table quittance.operations add later text;
    alter table quittance.further_deliveries add later text;
    alter table quittance.calls add later text;
    alter table quittance.outbox add later text;
    alter table quittance.custody add later integer not null default 0`);
  const ledger = service.ledger(current);
  await ledger.migrate();
  await service.start(current);

  const { effects } = await leaveWaitingWork(service, ledger, 'a');
  await finishWaitingWork(service, ledger, 'a');
  expect(await service.effects()).toEqual(effects.sort());
});

it("works after an upgrade as a role that was given the manual's grants before it", async () => {
  const service = await Service.on(released);
  const { name, url } = await plainRole(service.database);
  await service.database.query(`
    grant usage on schema quittance to ${name};
    grant select, insert, update, delete on all tables in schema quittance to ${name};
    grant insert on effects to ${name}`);
  const old = await service.start(released, { url });
  await service.ledger(current).migrate();
  const before = await leaveWaitingWork(service, service.ledger(released, { url }), 'a');
  await old.stop();

  await service.start(current, { url });
  const ledger = service.ledger(current, { url });
  await finishWaitingWork(service, ledger, 'a');
  await handles(service, 'b');
  expect(await service.effects()).toEqual([...before.effects, 'b'].sort());
  expect(await ledger.status()).toMatchObject({ needsPerson: [], workers: [{}] });
  expect(await ledger.incidents()).toEqual([]);
  expect(service.complaints.filter((line) => /permission|privilege/.test(line))).toEqual([]);
});

it('refuses a decision that a live worker of the last release would ignore', async () => {
  const service = await Service.on(released);
  const ledger = service.ledger(current);
  const old = await service.start(released);
  await ledger.migrate();
  const decide = () => ledger.redrive({ custodyId: '1' }, { by: 'ada', reason: 'It ran.', alreadyDone: true });
  await expect(decide()).rejects.toMatchObject({ code: 'WORKER_STATE' });
  await old.stop();
  expect(await decide()).toBe(0);
});

describe('the explicit step', () => {
  it('is refused while a worker of the last release lives, and afterwards that release does not start', async () => {
    const service = await Service.on(released);
    const ledger = service.ledger(current);
    const old = await service.start(released);
    await ledger.migrate();
    await expect(ledger.migrate({ finalize: true })).rejects.toMatchObject({ code: 'WORKER_STATE' });
    expect(await versionOf(service.database)).toBe(4);
    await handles(service, 'a');

    await service.start(current);
    await old.stop();
    await ledger.migrate({ finalize: true });
    await handles(service, 'b');
    await expect(service.start(released)).rejects.toMatchObject({ code: 'SCHEMA_TOO_NEW' });

    const fresh = await Service.on(current);
    expect(await versionOf(fresh.database)).toBe(await versionOf(service.database));
    expect(await shapeOf(service.database)).toEqual(await shapeOf(fresh.database));
  });

  it('stops the heartbeat of a worker of the last release that had only seemed dead', async () => {
    const service = await Service.on(released);
    const ledger = service.ledger(current);
    await ledger.migrate();
    const old = await service.start(released);
    const seemsDead = async () => {
      await service.database.query("update quittance.workers set expires_at = now() - interval '1 minute'");
      await ledger.migrate({ finalize: true });
    };
    await expect.poll(seemsDead).toBeUndefined();

    await expect.poll(() => old.health().ready).toBe(false);
    expect((await ledger.status()).workers).toEqual([]);
  });

  it('is asked for by a move of operations, and not by a move of a consumer', async () => {
    const service = await Service.on(released);
    const old = await service.start(released);
    service.troubles.set('a', 'fails');
    service.send('local', 'a');
    await service.broker.drained('local');
    await old.stop();
    const ledger = service.ledger(current);
    await ledger.migrate();

    const rename = () => ledger.move({ workflow: 'local' }, { workflow: 'renamed' }, ANN);
    await expect(rename()).rejects.toMatchObject({
      code: 'SCHEMA_TOO_OLD',
      message: expect.stringContaining('quittance migrate --finalize'),
    });
    expect(await ledger.move({ consumer: 'memory:local' }, { consumer: 'other' }, ANN)).toEqual({
      matched: 1,
      done: 1,
    });
    expect(await service.ledger(released).custody()).toMatchObject([
      { consumer: 'other', operation: { workflow: 'local' } },
    ]);

    await ledger.migrate({ finalize: true });
    expect(await rename()).toEqual({ matched: 1, done: 1 });
  });
});

describe('migrate', () => {
  const together = (url) =>
    Promise.all(Array.from({ length: 8 }, () => ledgerFor({ connectionString: url }).migrate()));

  it("can be run by many at once on the last release's ledger", async () => {
    const { database } = await Service.on(released);
    await together(database.url);
    expect(await versionOf(database)).toBe(4);
    expect(await shapeOf(database)).toEqual(await upgradedShape());
  });

  it('can be run by many at once on an empty database', async () => {
    const [database, alone] = await Promise.all([freshDatabase(), Service.on(current)]);
    await together(database.url);
    expect(await versionOf(database)).toBe(await versionOf(alone.database));
    expect(await shapeOf(database)).toEqual(await shapeOf(alone.database));
  });

  it('finishes what was cut short in an index build', async () => {
    const service = await Service.on(released);
    const { database } = service;
    // A concurrent build cannot end while an older snapshot is in use.
    const reader = await bystander(database, 'set transaction isolation level repeatable read; select from effects');
    const ledger = service.ledger(current);
    const first = ledger.migrate().catch((error) => error);
    const cutBuild = `
      select pg_terminate_backend(pid) from pg_stat_progress_create_index
       where datname = current_database() and phase = 'waiting for old snapshots'`;
    await expect.poll(() => database.query(cutBuild)).toHaveLength(1);
    expect(await first).toBeInstanceOf(Error);
    expect(await database.query('select from pg_index where not indisvalid')).toHaveLength(1);
    await service.start(released);
    await handles(service, 'a');

    await reader.query('commit');
    await ledger.migrate();
    expect(await shapeOf(database)).toEqual(await upgradedShape());
  });

  it('prints SQL with which psql sets up a new ledger, and which is safe to run again', async () => {
    const [database, migrated] = await Promise.all([freshDatabase(), Service.on(current)]);
    const { out } = await quittance('migrate', '--print');
    await psql(database, out);
    await psql(database, out);
    expect(await versionOf(database)).toBe(await versionOf(migrated.database));
    expect(await shapeOf(database)).toEqual(await shapeOf(migrated.database));
    expect(await ledgerFor({ connectionString: database.url }).status()).toMatchObject({ needsPerson: [] });
  });

  it("prints SQL with which psql upgrades the last release's ledger, for both releases", async () => {
    const service = await Service.on(released);
    const { out } = await quittance('migrate', '--print');
    await psql(service.database, out);
    await psql(service.database, out);
    expect(await shapeOf(service.database)).toEqual(await upgradedShape());
    for (const [id, release] of Object.entries({ old: released, new: current })) {
      const worker = await service.start(release);
      await handles(service, id);
      await worker.stop();
    }
  });
});
