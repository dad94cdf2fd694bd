import { describe, expect, test } from 'vitest';
import { fixturesOf } from '../brokers/index.ts';
import { ordersOf, Shop } from '../workers/shop.ts';

// These faults strike the core and the ledger, so one broker will do.
const [standardQueue] = await fixturesOf('sqs');

describe.for([standardQueue])('$name', (broker) => {
  test.for([1, 3])(
    'a message that kills its process is the only dead letter, at retry.attempts %i',
    async (attempts) => {
      const shop = await Shop.open(broker);
      const bystanders = ordersOf(5);
      const lethal = { id: 'lethal', total: 1, lethal: true };
      let worker = await shop.startWorker({ attempts });
      await worker.hold(bystanders.length, () => shop.send(bystanders));
      await shop.send([lethal]);

      const exits = [];
      while (!(await shop.drained())) {
        await expect.poll(async () => !worker.alive || (await shop.drained())).toBe(true);
        if (worker.alive) continue;
        exits.push(await worker.exited);
        // It runs among 16, again among 16, among 4, and only then alone.
        expect(exits.length).toBeLessThanOrEqual(Math.max(attempts, 4));
        worker = await shop.startWorker({ attempts });
      }

      await shop.expectRecordedOnce(bystanders, [lethal]);
      expect(exits.length).toBeGreaterThanOrEqual(attempts);
      expect(new Set(exits)).toEqual(new Set(['SIGKILL']));
      expect(await shop.evidence(lethal.id)).toMatchObject({ state: 'terminal-failure' });
    },
  );

  test('SIGTERM with twenty handlers in flight acknowledges all twenty and exits 0', async () => {
    const shop = await Shop.open(broker);
    const orders = ordersOf(20, { workMs: 300 });
    const worker = await shop.startWorker({ concurrency: 20, poolSize: 24, leaseMs: 30_000 });
    await worker.hold(20, () => shop.send(orders));

    await worker.terminate();
    worker.release();

    expect(await worker.exited).toBe(0);
    expect(await shop.queue.backlog()).toBe(0);
    await shop.expectRecordedOnce(orders);
    for (const { id } of orders) expect(await shop.evidence(id)).toMatchObject({ state: 'acknowledged', fence: 1 });
  });
});
