import { join } from 'node:path';
import { transactional } from 'quittance';
import { expect, test } from 'vitest';
import { Scene } from '../hazards/scene.ts';
import { loopback } from '../servers/definition.ts';
import { freePort } from '../servers/free-port.ts';
import { workflow } from '../workers/protocol.ts';
import { WorkerProcess } from '../workers/worker-process.ts';
import { post } from './endpoint.ts';
import { chargeOrder, Gate, recordOrder, serve } from './shop.ts';

const ORDER = { id: 'o-1' };
const HANDED_OVER = { via: 'broker', settlement: { disposition: 'handed-over', result: 'sent' } };
const FROM_CUSTODY = { via: 'custody', settlement: { disposition: 'acked' } };

const KINDS = Object.entries({ 'transactional handler': recordOrder, 'outside call': chargeOrder });

async function killAfter200(scene: Scene, kind: 'transactional' | 'external') {
  const settings = { databaseUrl: scene.database.url, port: await freePort(), kind };
  const worker = await WorkerProcess.start(settings, join(import.meta.dirname, 'held-worker.ts'));
  const url = `http://${loopback}:${settings.port}`;
  await worker.hold(1, () => expect.poll(async () => (await post(url, ORDER)).status).toBe(200));
  await worker.kill();
}

async function expectOneEffect(scene: Scene, evidence: object) {
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect(await scene.rows()).toEqual(['o-1']);
  await expect.poll(() => scene.evidence('o-1')).toMatchObject({ state: 'acknowledged', anomalies: [], ...evidence });
  expect(await scene.ledger.incidents()).toEqual([]);
  await expect.poll(() => scene.database.query('select from quittance.handovers')).toEqual([]);
}

test.for(KINDS)('a slow %s goes on undisturbed, while its message goes into custody', async ([, make], context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const { url } = await serve(scene, {}, { handler: make(gate.wait) });
  expect((await post(url, ORDER)).status).toBe(200);
  expect(await scene.ledger.custody()).toMatchObject([{ cause: 'handoff', operation: { workflow, key: 'o-1' } }]);
  expect(await scene.rows()).toEqual([]);
  await expect.poll(async () => (await scene.evidence('o-1'))?.deliveries).toHaveLength(2);

  gate.open();
  const history = [{ kind: 'reserved' }, { kind: 'confirmed' }];
  await expectOneEffect(scene, { attempts: 1, fence: 1, history, deliveries: [HANDED_OVER, FROM_CUSTODY] });
  expect(gate.arrived).toEqual(['o-1']);
});

test.for(KINDS)('stop waits for a slow %s whose sender has had its 200', async ([, make], context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const { url, worker } = await serve(scene, {}, { handler: make(gate.wait) }, { shutdownGrace: '1m' });
  expect((await post(url, ORDER)).status).toBe(200);
  const stopped = worker.stop();
  expect((await post(url, { id: 'o-2' })).status).toBeOneOf([429, 503]);
  gate.open();
  expect(await stopped).toMatchObject({ aborted: 0, unsettled: 0 });
  expect(await scene.rows()).toEqual(['o-1']);

  await worker.start();
  await expectOneEffect(scene, { attempts: 1, fence: 1 });
  expect(gate.arrived).toEqual(['o-1']);
});

test('a handler that outlasts the grace of a stop is run again from custody', async (context) => {
  const scene = await Scene.open(context);
  const { url, worker } = await serve(scene, {}, { handler: recordOrder(new Gate().wait) }, { shutdownGrace: 100 });
  expect((await post(url, ORDER)).status).toBe(200);
  expect(await worker.stop()).toMatchObject({ aborted: 1, inCustody: 1 });
  await serve(scene);
  await expectOneEffect(scene, { attempts: 1, fence: 2 });
});

test('a worker that is killed after its 200 loses nothing', async (context) => {
  const scene = await Scene.open(context);
  await killAfter200(scene, 'transactional');
  expect(await scene.rows()).toEqual([]);
  await serve(scene);
  await expectOneEffect(scene, { fence: 2 });
});

test('a call whose worker is killed after the 200 is not repeated, and its message is kept', async (context) => {
  const scene = await Scene.open(context);
  await killAfter200(scene, 'external');
  const gate = new Gate();
  const { url } = await serve(scene, {}, { handler: chargeOrder(gate.wait) });
  await expect.poll(() => scene.ledger.custody()).toMatchObject([{ cause: 'indeterminate', hasOpenEffect: true }]);
  expect((await post(url, ORDER)).status).toBe(200);
  expect(await scene.evidence('o-1')).toMatchObject({ state: 'effect-indeterminate', calls: [{ answer: undefined }] });
  expect(gate.arrived).toEqual([]);
});

test('a slow handler that then fails is retried from custody, and the rest of its list follows', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const failsOnce = recordOrder(async (id) => {
    await gate.wait(id);
    if (gate.arrived.length === 1) throw new Error('not yet');
  });
  const ship = transactional({
    workflow: 'ship',
    key: () => 'o-1',
    run: (_, { tx }) => tx.query("insert into orders (id) values ('shipped')"),
  });
  const { url } = await serve(scene, {}, { handler: [failsOnce, ship] });
  expect((await post(url, ORDER)).status).toBe(200);
  gate.open();
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  expect(await scene.rows()).toEqual(['o-1', 'shipped']);
  expect(await scene.evidence('o-1')).toMatchObject({ attempts: 2 });
});

test('time that runs out while the arrival is being written leaves one record of the request', async (context) => {
  const scene = await Scene.open(context);
  // The first arrival outlasts the handlers' half of respondWithin, and ends before a handover begun then would.
  await scene.database.query(`
    create sequence arrivals;
    create function slowly() returns trigger language plpgsql as $$
      begin if nextval('public.arrivals') = 1 then perform pg_sleep(4.3); end if; return new; end $$;
    create trigger slowly before insert on quittance.operations for each row execute function slowly();
    create function pause() returns trigger language plpgsql as $$ begin perform pg_sleep(0.7); return new; end $$;
    create trigger pause before insert on quittance.custody for each row execute function pause()`);
  const { url } = await serve(scene, { respondWithin: '8s' });
  expect((await post(url, ORDER)).status).toBe(200);
  await expectOneEffect(scene, { attempts: 1, deliveries: [HANDED_OVER, FROM_CUSTODY] });
});

test('the pushes of an ordering key wait behind a head that is in custody, on any worker', async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const handler = recordOrder((id) => id === 'a-1' && gate.wait(id));
  const [one, other] = [
    await serve(scene, { format: 'pubsub' }, { handler }),
    await serve(scene, { format: 'pubsub' }, { handler }),
  ];
  const push = async ({ url }, id: string) => {
    const message = { messageId: id, orderingKey: id[0], data: btoa(JSON.stringify({ id })) };
    return (await post(url, { message })).status;
  };
  const head = push(one, 'a-1');
  await expect.poll(() => gate.arrived).toEqual(['a-1']);
  const statuses = [await push(one, 'a-2'), await head, await push(other, 'a-3'), await push(one, 'b-1')];
  expect(statuses).toEqual([200, 200, 200, 200]);
  await expect.poll(() => scene.rows()).toEqual(['b-1']);
  expect(await scene.ledger.custody()).toHaveLength(3);
  gate.open();
  await expect.poll(() => scene.ledger.custody()).toEqual([]);
  const committed = await scene.database.query("select id from orders where id like 'a%' order by position");
  expect(committed.map(({ id }) => id)).toEqual(['a-1', 'a-2', 'a-3']);
});
