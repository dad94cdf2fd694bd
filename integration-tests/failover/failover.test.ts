import { expect, it } from 'vitest';
import { faultProxy } from '../faults/fault-proxy.ts';
import { startCluster } from './cluster.ts';
import { effectsIn, Shop } from './shop.ts';

const repeatsIn = (ids: string[]) => ids.filter((id, index) => ids.indexOf(id) !== index);
const without = (ids: Iterable<string>, ...others: string[][]) =>
  [...ids].filter((id) => !others.some((list) => list.includes(id)));
const inCustody = async (shop: Shop) => (await shop.ledger.custody({ limit: 1000 })).map(({ messageId }) => messageId);
const needingPerson = async (shop: Shop) =>
  (await shop.ledger.custody({ needsPerson: true, limit: 1000 })).map(({ messageId }) => messageId);

/** Each charge that the ledger knows of is the one that the provider made for that order. */
async function expectOwnEvidence(shop: Shop) {
  const misplaced = await shop.database.query(`
    select o.key, k.effect_id from quittance.operations o join quittance.calls k on k.operation_id = o.id
     where k.effect_id <> 'ch-' || o.key or o.effect_id <> 'ch-' || o.key or o.workflow = 'local'`);
  expect(misplaced).toEqual([]);
  expect(repeatsIn(shop.charges.map(({ id }) => id))).toEqual([]);
  const effects = await effectsIn(shop.database);
  expect(repeatsIn(effects)).toEqual([]);
  const uncharged = without(
    effects,
    shop.charges.map(({ id }) => id),
  );
  expect(uncharged.filter((id) => !id.startsWith('local:'))).toEqual([]);
}

it('loses and doubles nothing, and reports no loss, when a synchronous standby takes over under load', async () => {
  const cluster = await startCluster('synchronous');
  const shop = await Shop.open(cluster.database);
  const doomed = await shop.startWorker();
  const orphaned = await shop.hold('orphaned');
  await shop.startWorker();
  const stopLoad = shop.load();
  await shop.progress(150);

  await cluster.killPrimary();
  await doomed.crash();
  await cluster.promoteStandby();
  await shop.progress(75);
  await shop.startWorker();
  await shop.progress(75);
  stopLoad();
  await shop.drained();

  // A call whose intent was committed as the primary died is in doubt, whether or not it was made.
  const settled = async () => {
    const [held, effects] = [await inCustody(shop), await effectsIn(shop.database)];
    return {
      lost: without(shop.sent, held, effects),
      local: held.filter((id) => id.startsWith('local:')),
      done: effects,
    };
  };
  await expect.poll(settled).toEqual({ lost: [], local: [], done: expect.arrayContaining(orphaned.slice(0, 2)) });
  await expect.poll(() => needingPerson(shop)).toContain(orphaned[2]);
  expect(without([...shop.acked], await effectsIn(shop.database))).toEqual([]);
  await expectOwnEvidence(shop);
  expect(await shop.ledger.incidents()).toEqual([]);
});

it.each(['lives through it', 'is cut off until its ids are in use again', 'dies with the primary'])(
  "reports the loss when a standby that lags takes over, and acknowledges nothing on another's evidence: the worker %s",
  async (fate) => {
    const cluster = await startCluster('asynchronous');
    const shop = await Shop.open(cluster.database);
    const network = await faultProxy(cluster.database);
    const worker = await shop.startWorker(network);
    const stopLoad = shop.load();
    await shop.progress(60);

    // The standby has these as reserved, and never hears that they were finished.
    const stranded = await shop.hold('stranded');
    await cluster.lag();
    const lagBegan = new Date();
    shop.release(stranded);
    await expect.poll(() => without(stranded, [...shop.acked])).toEqual([]);
    // A sequence is logged 32 values ahead, so only the ids after those are given out again.
    await shop.progress(90);
    const forgotten = await shop.hold('forgotten');
    const ofForgotten = 'select id::int from quittance.operations where key = any($1)';
    const ids = (await shop.database.query(ofForgotten, [forgotten])).map(({ id }) => id);

    await cluster.killPrimary();
    const lagEnded = new Date();
    if (fate === 'dies with the primary') await worker.crash();
    if (fate !== 'lives through it') await network.refuse();
    await cluster.promoteStandby();
    if (fate !== 'lives through it') await shop.startWorker();
    const givenOutAgain = 'select from quittance.operations where id > $1 and effect_id is not null limit 1';
    await expect.poll(() => shop.database.query(givenOutAgain, [Math.max(...ids) + 30])).toHaveLength(1);
    await network.heal();
    shop.release(forgotten);
    await shop.progress(30);
    stopLoad();
    await shop.drained();

    // What was committed only on the old primary is lost. Every other order has its own effect, or is still held.
    const onOldPrimary = await effectsIn(await cluster.oldPrimary());
    const nowhere = async () => without(shop.sent, await inCustody(shop), await effectsIn(shop.database), onOldPrimary);
    await expect.poll(nowhere).toEqual([]);
    expect(without([...shop.acked], await effectsIn(shop.database), onOldPrimary)).toEqual([]);
    expect(without(onOldPrimary, await effectsIn(shop.database))).toEqual(expect.arrayContaining(stranded));

    // Only a worker that heard the provider's answer can finish a charge that cannot be looked up.
    const finished = fate === 'dies with the primary' ? forgotten.slice(0, 2) : forgotten;
    await expect.poll(() => effectsIn(shop.database)).toEqual(expect.arrayContaining(finished));
    await expect.poll(() => needingPerson(shop)).toEqual(expect.arrayContaining(without(forgotten, finished)));
    await expectOwnEvidence(shop);

    const incidents = (cause) =>
      shop.ledger.incidents({ limit: 1000 }).then((all) => all.filter((one) => one.cause === cause));
    const losses = await incidents('lost-commits');
    expect(losses).toHaveLength(1);
    expect(losses[0].since.getTime()).toBeLessThanOrEqual(lagBegan.getTime());
    expect(losses[0].until.getTime()).toBeGreaterThanOrEqual(lagEnded.getTime());

    const open = "select key from quittance.operations where effect_id is null and state in ('reserved', 'received')";
    async function unseen() {
      const keys = (await shop.database.query(open)).map(({ key }) => key);
      const shown = (await incidents('no-message')).map(({ operation }) => operation?.key);
      return { open: without(keys, await inCustody(shop), shown), stranded: without(stranded, shown) };
    }
    await expect.poll(unseen).toEqual({ open: [], stranded: [] });
    const causes = (await shop.ledger.status()).needsPerson.map(({ cause }) => cause);
    expect(causes).toEqual(expect.arrayContaining(['lost-commits', 'no-message']));
  },
);
