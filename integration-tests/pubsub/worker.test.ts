import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker, PermanentError, route, transactional } from 'quittance';
import { pubsubPublisher, pubsubSource } from 'quittance/pubsub';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fails, scriptedPubsub, status, subscription } from '../../adapters/pubsub/test/scripted-pubsub.ts';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase, server } from '../servers/index.ts';
import { EmulatorQueue } from './emulator.ts';

async function start(...consumers) {
  const ledger = ledgerFor({ connectionString: (await freshDatabase()).url });
  const worker = createWorker({ ledger, migrate: true, logger: false, consumers });
  onTestFinished(async () => void (await worker.stop()));
  await worker.start();
}

function noting(seen, workflow, then = () => {}) {
  return transactional({
    workflow,
    key: () => 'key',
    async run(_, { tx, delivery }) {
      seen[workflow] = delivery;
      await tx.query('select 1');
      then();
    },
  });
}

// Scripted, because the emulator is neither slow nor unavailable on request.
test('after one UNAVAILABLE at start, a pull that is answered in 2.5 seconds is handled at its first attempt', async () => {
  let deliveryAttempt = 0;
  const settings = [fails(status.UNAVAILABLE)];
  const { callsOf } = await scriptedPubsub({
    getSubscription: () => settings.shift()?.(),
    async pull() {
      if (deliveryAttempt > 0) return {};
      const message = {
        ackId: 'a',
        deliveryAttempt: ++deliveryAttempt,
        message: { data: Buffer.from('{}'), messageId: 'a' },
      };
      await sleep(2_500);
      return { receivedMessages: [message] };
    },
  });
  const seen = {};
  await start({ source: pubsubSource({ subscription }), handler: noting(seen, 'slow') });
  await expect.poll(() => callsOf('acknowledge')).toMatchObject([{ ackIds: ['a'] }]);
  expect(seen).toMatchObject({ slow: { receiveCount: 1 } });
});

test('with ordering off, attributes and the key reach the route and the handler, through custody and a dead letter', async () => {
  const address = await server('pubsub');
  vi.stubEnv('PUBSUB_EMULATOR_HOST', address.url);
  onTestFinished(() => void vi.unstubAllEnvs());
  const [queue, deadLetters] = await Promise.all([1, 2].map(() => new EmulatorQueue(address, randomUUID()).create({})));
  for (const each of [queue, deadLetters]) onTestFinished(() => each.remove());
  // With the dead letter's four marks, these fill Pub/Sub's hundred.
  const headers = Array.from({ length: 96 }, (_, index) => [`h${index}`, String(index)]);
  await queue.send([{ body: Buffer.from('{}'), headers, orderingKey: 'customer-1' }]);

  const seen = {};
  const byKey = (handler) =>
    route({ by: { header: 'pubsub:orderingKey' }, to: { 'customer-1': handler }, otherwise: 'skip' });
  const decline = () => {
    throw new PermanentError('declined');
  };
  await start(
    {
      source: pubsubSource({ subscription: queue.subscription }),
      ackAfter: 'handoff',
      deadLetter: pubsubPublisher({ topic: deadLetters.topic }),
      handler: byKey(noting(seen, 'from-custody', decline)),
    },
    { source: pubsubSource({ subscription: deadLetters.subscription }), handler: byKey(noting(seen, 'dead-letter')) },
  );
  const expected = { headers: { ...Object.fromEntries(headers), 'pubsub:orderingKey': 'customer-1' } };
  await expect.poll(() => seen).toMatchObject({ 'from-custody': expected, 'dead-letter': expected });
});
