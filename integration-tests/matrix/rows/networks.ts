// The way to the provider, the broker or the ledger fails at the moment when an outcome should travel along it.
import { type Scene, shortLease } from '../scene.ts';
import { chargedOnce, chargeId, paidOnce, type Row, recordedOnce } from './row.ts';

const isCharge = (request: Buffer): boolean => request.includes('POST /');

/** An earlier intent can be on record as never sent, if a busy machine let its lease run out. */
async function expectPaid(scene: Scene, learnedFrom: 'attempt' | 'lookup' | 'person'): Promise<void> {
  const evidence = { state: 'acknowledged', effect: { id: chargeId } };
  await scene.expectFinally({ effects: paidOnce, evidence, custody: [], backlog: 0 });
  const sent = (await scene.evidence())?.calls.filter(({ answer }) => answer?.result !== 'not-applied');
  scene.expect(sent).toMatchObject([{ answer: { result: 'confirmed', from: learnedFrom, effectId: chargeId } }]);
}

const replyLost: Row = {
  number: 3,
  fault: "the provider's reply is lost after it has charged",
  workflow: 'charge-card',
  async run(scene): Promise<void> {
    const toProvider = await scene.proxyTo(scene.shop.provider);
    const worker = await scene.startWorker({ providerUrl: toProvider.url, reconcilesBy: 'lookup', holdAt: 'looking' });
    await Promise.all([toProvider.dropReply(isCharge, 'cut'), scene.send()]);
    await worker.reached('looking');
    await scene.expectNow({
      effects: chargedOnce,
      evidence: {
        state: 'effect-indeterminate',
        calls: [{ answer: undefined }],
        deliveries: scene.settled({ disposition: 'handed-over' }),
      },
      custody: [{ cause: 'indeterminate' }],
      backlog: 0,
    });

    worker.release();

    await expectPaid(scene, 'lookup');
  },
};

const ackCut: Row = {
  number: 6,
  fault: 'the way to the broker is cut as the ack is sent',
  workflow: 'record-order',
  async run(scene): Promise<void> {
    const toBroker = await scene.proxyTo(scene.stage.server);
    const { source } = scene.queue.through(toBroker);
    const worker = await scene.startWorker({ source, lease: shortLease, holdAt: 'acking' });
    await scene.send();
    await worker.reached('acking');
    const runs = worker.timesAt('written');
    await toBroker.refuse();
    worker.release();
    const failedAck = scene.settled({ disposition: 'acked', result: scene.expect.toBeOneOf(['refused', 'unknown']) });
    const pending = { state: 'ack-pending', deliveries: failedAck };
    await scene.expectNow({ effects: recordedOnce, evidence: pending, custody: [], backlog: 1 });

    await toBroker.heal();

    await scene.expectFinally({ effects: recordedOnce, evidence: {}, custody: [], backlog: 0 });
    const evidence = await scene.evidence();
    // A client that repeats a commit by itself can land it now. Then nothing comes again, and the ack stays unknown.
    const [state, result] =
      evidence?.deliveries.length === 1 && evidence.state === 'ack-pending'
        ? ['ack-pending', 'unknown']
        : ['acknowledged', scene.stage.broker.abilities.ackProves];
    scene.expect(evidence).toMatchObject({ state, deliveries: scene.settled({ disposition: 'acked', result }) });
    scene.expect(worker.timesAt('written')).toBe(runs);
  },
};

const capReached: Row = {
  number: 9,
  fault: 'a call outlasts every renewal that the cap allows',
  workflow: 'charge-card',
  async run(scene): Promise<void> {
    const { expect, shop } = scene;
    const toProvider = await scene.proxyTo(shop.provider);
    await scene.startWorker({ providerUrl: toProvider.url, lease: { ...shortLease, cap: 10_000 } });
    await Promise.all([toProvider.dropReply(isCharge, 'silence'), scene.send()]);
    await scene.expectNow({
      effects: chargedOnce,
      evidence: {
        state: 'effect-indeterminate',
        reason: expect.stringContaining('lease.cap'),
        review: { owner: 'payments' },
        lease: { owner: undefined },
        deliveries: scene.settled({ disposition: 'handed-over' }),
      },
      custody: [{ cause: 'indeterminate', dueAt: undefined }],
      backlog: 0,
    });
    expect((await scene.evidence())?.lease.extensions).toBeGreaterThan(0);

    const decision = { outcome: 'happened', effectId: chargeId, by: 'on-call', reason: 'Asked them.' } as const;
    await shop.ledger.resolve(scene.operation, decision);

    await expectPaid(scene, 'person');
  },
};

const ledgerCut: Row = {
  number: 11,
  fault: 'the ledger is unreachable once the provider has answered',
  workflow: 'charge-card',
  async run(scene): Promise<void> {
    const toLedger = await scene.proxyTo(scene.shop.database);
    const worker = await scene.startWorker({ databaseUrl: toLedger.url, lease: shortLease, holdAt: 'answered' });
    await scene.send();
    await worker.reached('answered');
    await toLedger.refuse();
    worker.release();
    // The state changes when the reservation runs out, so the worker has had a lease in which to go wrong.
    const inDoubt = { state: 'effect-indeterminate', effect: undefined };
    await scene.expectNow({ effects: chargedOnce, evidence: inDoubt, custody: [], backlog: 1 });
    scene.expect([worker.timesAt('sending'), worker.timesAt('acking')]).toEqual([1, 0]);

    await toLedger.heal();

    await expectPaid(scene, 'attempt');
  },
};

export default [replyLost, ackCut, capReached, ledgerCut];
