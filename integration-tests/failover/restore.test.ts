import { expect, it } from 'vitest';
import { freshDatabase, nativeServer } from '../servers/index.ts';
import { pgDump, psql } from '../servers/postgres-tools.ts';
import { effectsIn, Shop } from './shop.ts';

it.each(['a new database of the same name', 'the same database'])(
  'reports a dump that was restored into %s while no worker ran, and repeats no charge',
  async (target) => {
    const postgres = await nativeServer('postgres');
    const database = await freshDatabase(postgres);
    const shop = await Shop.open(database);
    const worker = await shop.startWorker();
    const kept = shop.send('kept');
    await shop.drained();
    const dump = await pgDump(database);
    const dumpedAt = new Date();

    shop.send('lost');
    await shop.drained();
    const [local, asked, blind] = await shop.hold('forgotten');
    await worker.crash();
    const diedAt = new Date();
    const name = new URL(database.url).pathname.slice(1);
    if (target !== 'the same database')
      await psql(postgres, `drop database ${name} with (force); create database ${name}`);
    await psql(database, dump);

    await shop.startWorker();
    const losses = (await shop.ledger.incidents()).filter(({ cause }) => cause === 'lost-commits');
    expect(losses).toHaveLength(1);
    expect(losses[0].since.getTime()).toBeLessThanOrEqual(dumpedAt.getTime());
    expect(losses[0].until.getTime()).toBeGreaterThanOrEqual(diedAt.getTime());

    const fresh = shop.send('fresh');
    await expect.poll(() => effectsIn(database)).toEqual([...kept, local, asked, ...fresh].sort());
    await expect
      .poll(() => shop.ledger.custody({ needsPerson: true }))
      .toMatchObject([{ messageId: blind, cause: 'indeterminate' }]);
    expect(shop.charges.map(({ id }) => id).sort()).toEqual(shop.sent.filter((id) => !id.startsWith('local:')).sort());
  },
);

it('reports no loss after a planned restart of the primary, or after its crash', async () => {
  const postgres = await nativeServer('postgres');
  const shop = await Shop.open(await freshDatabase(postgres));
  await shop.startWorker();
  const stopLoad = shop.load();
  for (const end of ['stop', 'kill']) {
    await shop.progress(60);
    await postgres[end]();
    await postgres.start();
  }
  await shop.progress(60);
  await shop.startWorker();
  stopLoad();
  await shop.drained();

  expect(await shop.ledger.incidents()).toEqual([]);
  const acked = [...shop.acked];
  const effects = await effectsIn(shop.database);
  expect(effects).toEqual([...new Set([...effects, ...acked])]);
});
