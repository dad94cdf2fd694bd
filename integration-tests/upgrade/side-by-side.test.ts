import { beforeAll, expect, it } from 'vitest';
import { ANN, finishWaitingWork, leaveDeadWorkersWork, leaveWaitingWork, repeatSeparateRun } from './open-work.ts';
import { current, lastRelease, type Release } from './release.ts';
import { Service } from './service.ts';
import { Traffic } from './traffic.ts';

/** The other queues are left to the worker that dies, and then to its successor. */
const queues = ['traffic', 'local', 'asked', 'blind', 'published'] as const;

let released: Release;
beforeAll(async () => {
  released = await lastRelease();
});

/** Starts a worker of `next` while `old` is in a handler, lets both take traffic, and stops `old`. */
async function roll(service, traffic, old, next, id, beforeStart = async () => {}) {
  service.troubles.set(id, 'hangs');
  service.send('local', id);
  await expect.poll(() => service.hung.has(id)).toBe(true);
  await beforeStart();

  const worker = await service.start(next);
  let acked = 0;
  worker.on('settled', ({ consumer, disposition }) => {
    if (consumer === 'memory:traffic' && disposition === 'acked') acked++;
  });
  await expect.poll(() => acked).toBeGreaterThan(10);
  // From here only the new worker can receive the duplicate, and the old one still owns its operation.
  const stopping = old.stop();
  service.send('local', id);
  const ledger = service.ledger(next);
  const evidence = () => ledger.inspect({ workflow: 'local', key: id });
  await expect.poll(evidence).toMatchObject({ state: 'reserved', fence: 1, deliveries: [{}, {}] });
  service.mend(id);
  expect(await stopping).toMatchObject({ aborted: 0, unsettled: 0 });
  await traffic.flows();
  return worker;
}

it('has each effect once through an upgrade and a rollback under traffic, with open work in every state', async () => {
  const service = await Service.on(released);
  const [oldLedger, newLedger] = [service.ledger(released), service.ledger(current)];
  const first = await service.start(released, { queues });
  const traffic = new Traffic(service);
  const expected = await Promise.all([
    leaveWaitingWork(service, oldLedger, 'upgraded'),
    leaveWaitingWork(service, oldLedger, 'outlasting'),
    leaveDeadWorkersWork(service, released, 'old'),
  ]);

  const second = await roll(service, traffic, first, current, 'old:live', () => newLedger.migrate());
  await finishWaitingWork(service, newLedger, 'upgraded');
  await repeatSeparateRun(service, newLedger, 'upgraded');
  await expect.poll(() => service.effects()).toEqual(expect.arrayContaining(expected[2].effects));

  const third = await service.start(current, { queues });
  await second.stop();
  expected.push(
    ...(await Promise.all([
      leaveWaitingWork(service, newLedger, 'returned'),
      leaveDeadWorkersWork(service, current, 'new'),
    ])),
  );
  const fourth = await roll(service, traffic, third, released, 'new:live');
  await Promise.all(['outlasting', 'returned'].map((set) => finishWaitingWork(service, oldLedger, set)));
  await repeatSeparateRun(service, oldLedger, 'returned');
  await Promise.all(['crashing', 'calling'].map((queue) => service.broker.drained(queue)));
  await expect.poll(() => oldLedger.custody()).toEqual([]);

  await roll(service, traffic, fourth, current, 'again:live');
  await traffic.stop();
  const all = (part) => [...traffic.sent, ...expected.flatMap((set) => set[part])];
  expect(await service.effects()).toEqual([...all('effects'), 'old:live', 'new:live', 'again:live'].sort());
  expect(service.charges.map(({ id }) => id).sort()).toEqual(all('charges').sort());
  expect(service.published.toSorted()).toEqual(all('published').sort());
  const { needsPerson, workflows } = await newLedger.status();
  expect({ needsPerson, open: workflows.flatMap(({ oldestOpen }) => oldestOpen ?? []) }).toEqual({
    needsPerson: [],
    open: [],
  });
  expect(await newLedger.incidents()).toEqual([]);
});

it('reads all that the last release stored as that release did, which in turn still can', async () => {
  const service = await Service.on(released);
  const [oldLedger, newLedger] = [service.ledger(released), service.ledger(current)];
  const worker = await service.start(released, { queues });
  await Promise.all([leaveWaitingWork(service, oldLedger, 'a'), leaveDeadWorkersWork(service, released, 'b')]);
  await worker.stop();
  await oldLedger.pause({ workflow: 'local' }, ANN);
  // The state of a dead worker's call changes when its lease ends.
  await expect
    .poll(() => oldLedger.inspect({ workflow: 'asked', key: 'b:calling' }))
    .toMatchObject({ state: 'effect-indeterminate' });
  await expect.poll(() => service.database.query('select from quittance.leases where expires_at > now()')).toEqual([]);

  async function readAll(ledger) {
    const operations = await ledger.list();
    const { workflows, pauses } = await ledger.status();
    return {
      operations,
      workflows,
      pauses,
      evidence: await Promise.all(operations.map(({ workflow, key }) => ledger.inspect({ workflow, key }))),
      custody: await ledger.custody(),
      outbox: (await ledger.outbox()).map(({ ageMs: _, ...entry }) => entry),
      actions: await ledger.actions(),
    };
  }
  const stored = await readAll(oldLedger);
  expect(stored.evidence).toHaveLength(13);
  const forms = await service.database.query('select distinct encrypted from quittance.custody order by 1');
  expect(forms).toEqual([{ encrypted: false }, { encrypted: true }]);

  await newLedger.migrate();
  expect(await readAll(newLedger)).toMatchObject(stored);
  expect(await readAll(oldLedger)).toEqual(stored);
});

it('gives a message the fingerprint and the provider key that the last release gives it', async () => {
  const [before, after] = await Promise.all(
    [released, current].map(async (release) => {
      const service = await Service.on(release);
      await service.start(release, { queues: ['asked'] });
      service.broker.send('asked', '{ "key": "k", "id": "é\\u0041", "n": [1e3, 0.10, 9007199254740993] }');
      await service.broker.drained('asked');
      const evidence = await service.ledger(release).inspect({ workflow: 'asked', key: 'k' });
      return { fingerprint: evidence?.fingerprint, charges: service.charges };
    }),
  );
  expect(before).toMatchObject({ fingerprint: { version: 1 }, charges: [{ id: 'éA' }] });
  expect(after).toEqual(before);
});
