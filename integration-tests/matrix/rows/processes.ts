// A worker's process is killed or frozen, and another worker has to finish its message.
import { unhurried } from '../scene.ts';
import { order } from '../shop.ts';
import { chargeId, paidOnce, type Row, recordedOnce } from './row.ts';

const killedBeforeAck: Row = {
  number: 1,
  fault: 'killed between the commit and the ack',
  workflow: 'record-order',
  async run(scene): Promise<void> {
    const victim = await scene.startVictim({ holdAt: 'acking' });
    await scene.send();
    await victim.reached('acking');
    await victim.host.kill();
    await scene.expectNow({ effects: recordedOnce, evidence: { state: 'effect-confirmed' }, custody: [], backlog: 1 });
    const committed = await scene.evidence();

    const successor = await scene.startWorker();

    const evidence = { state: 'acknowledged', effect: committed?.effect, fence: committed?.fence };
    await scene.expectFinally({ effects: recordedOnce, evidence, custody: [], backlog: 0 });
    scene.expect(successor.timesAt('written')).toBe(0);
  },
};

const killedBeforeCall: Row = {
  number: 2,
  fault: 'killed between the stored intent and the call',
  workflow: 'charge-card',
  async run(scene): Promise<void> {
    const { expect } = scene;
    const settings = { ackAfter: 'handoff', reconcilesBy: 'idempotency-key' } as const;
    const victim = await scene.startVictim({ ...settings, holdAt: 'sending' });
    await scene.send();
    await victim.reached('sending');
    await expect.poll(() => scene.queue.backlog(), unhurried).toBe(0);
    await victim.host.kill();
    // The broker has let go, so the row in custody is all that is left of the message.
    const custody = [{ dueAt: expect.any(Date) }];
    await scene.expectNow({ effects: {}, evidence: { state: 'effect-indeterminate' }, custody, backlog: 0 });

    await scene.startWorker(settings);

    const evidence = { state: 'acknowledged', effect: { id: chargeId } };
    await scene.expectFinally({ effects: paidOnce, evidence, custody: [], backlog: 0 });
    const { calls = [], deliveries = [] } = (await scene.evidence()) ?? {};
    expect(calls.length).toBeGreaterThan(1);
    expect(new Set(calls.map(({ providerKey }) => providerKey)).size).toBe(1);
    expect(new Set(deliveries.map(({ via }) => via))).toEqual(new Set(['broker', 'custody']));
  },
};

const frozenPastLease: Row = {
  number: 4,
  fault: 'frozen mid-transaction until its lease has passed to another',
  workflow: 'record-order',
  async run(scene): Promise<void> {
    const { expect } = scene;
    const victim = await scene.startVictim({ holdAt: 'written' });
    await scene.send();
    await victim.reached('written');
    victim.host.freeze();
    await scene.expectNow({ effects: {}, evidence: { effect: undefined }, custody: [], backlog: 1 });
    const staleFence = (await scene.evidence())?.fence;

    await scene.startWorker();
    await scene.expectNow({ effects: recordedOnce, evidence: { state: 'acknowledged' }, custody: [], backlog: 0 });
    const { fence = 0, effect } = (await scene.evidence()) ?? {};
    victim.release();
    victim.host.thaw();

    const history = expect.arrayContaining([expect.objectContaining({ kind: 'lease-expired' })]);
    await scene.expectFinally({
      effects: { orders: [{ total: order.total, fence }] },
      evidence: { state: 'acknowledged', fence, effect, history },
      custody: [],
      backlog: 0,
    });
    expect(staleFence).toBeLessThan(fence);
    expect(victim.host.alive).toBe(true);
  },
};

const killedBeforeMark: Row = {
  number: 7,
  fault: 'killed between publishing an outbox entry and marking it',
  workflow: 'record-order',
  async run(scene): Promise<void> {
    const { expect, shop } = scene;
    const downstream = await scene.anotherQueue();
    const receipts = { destination: downstream.destination, publisher: downstream.publisher };
    const victim = await scene.startVictim({ receipts, holdAt: 'published' });
    await scene.send();
    await victim.reached('published');
    await victim.host.kill();
    const unmarked = await shop.ledger.outbox();
    expect(unmarked).toMatchObject([{ state: 'pending' }]);
    const { id = '', sends = 0, unknownSends = 0 } = unmarked[0] ?? {};
    expect(sends).toBeGreaterThan(0);

    await scene.startWorker({ receipts });
    const above = (least: number): unknown => expect.toSatisfy((count) => count > least, `above ${least}`);
    const publications = [{ id, state: 'published', sends: above(sends), unknownSends: above(unknownSends) }];
    await expect.poll(() => scene.evidence(), unhurried).toMatchObject({ publications });
    await expect.poll(() => downstream.backlog()).toBeGreaterThan(1);
    await scene.startWorker({ workflow: 'record-receipt', source: downstream.source });
    await expect.poll(() => downstream.backlog(), unhurried).toBe(0);

    await scene.expectFinally({
      effects: { ...recordedOnce, receipts: 1 },
      evidence: { effect: expect.anything(), publications },
      custody: [],
      backlog: 0,
    });
    const receipt = await shop.ledger.inspect({ workflow: 'record-receipt', key: id });
    expect(receipt).toMatchObject({ state: 'acknowledged', attempts: 1 });
    expect(receipt?.deliveries.filter(({ messageId }) => messageId === id).length).toBeGreaterThan(1);
  },
};

export default [killedBeforeAck, killedBeforeCall, frozenPastLease, killedBeforeMark];
