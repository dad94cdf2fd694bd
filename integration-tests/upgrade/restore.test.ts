import { beforeAll, expect, it } from 'vitest';
import { pgDump, psql } from '../servers/postgres-tools.ts';
import { current, lastRelease, type Release } from './release.ts';
import { Service } from './service.ts';

let released: Release;
beforeAll(async () => {
  released = await lastRelease();
});

const BLIND = { queues: ['blind'] } as const;

async function charge(service: Service, release: Release, id: string) {
  const worker = await service.start(release, BLIND);
  service.send('blind', id);
  await service.broker.drained('blind');
  await worker.stop();
}

const restore = ({ database }: Service, dump: string) =>
  psql(database, `drop schema quittance cascade; drop table effects;\n${dump}`);

it.each([
  ['before the upgrade', false, (dump) => dump],
  ['before the upgrade, in one transaction', false, (dump) => `begin;\n${dump}\ncommit;`],
  ['after the migration and before any new worker', true, (dump) => dump],
])('notices the restore of a dump from %s, and repeats no charge', async (_, migrated, script) => {
  const service = await Service.on(released);
  const began = new Date();
  await charge(service, released, 'kept');
  if (migrated) await service.ledger(current).migrate();
  const dump = await pgDump(service.database);
  const dumpedAt = new Date();
  await service.ledger(current).migrate();
  await charge(service, current, 'lost');

  await restore(service, script(dump));
  const ledger = service.ledger(current);
  await ledger.migrate();
  service.send('blind', 'lost');
  await service.start(current, BLIND);
  await service.broker.drained('blind');

  expect(service.charges.map(({ id }) => id)).toEqual(['kept', 'lost']);
  const [loss] = await ledger.incidents({ cause: 'lost-commits' });
  expect([loss.since >= began, loss.since <= dumpedAt]).toEqual([true, true]);
});

it('reports no loss at the upgrade of a ledger that has been in use since its restore', async () => {
  const service = await Service.on(released);
  await charge(service, released, 'a');
  await restore(service, await pgDump(service.database));
  await charge(service, released, 'b');
  await service.ledger(current).migrate();
  await charge(service, current, 'c');
  expect(await service.ledger(current).incidents()).toEqual([]);
});
