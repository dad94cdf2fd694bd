import { type Check, check, order } from '../check.ts';
import { release } from '../consumer.ts';
import { assertSameOrderPerKey, keyed } from '../messages.ts';

export const ordering: readonly Check[] = [
  check('the messages of each ordering key arrive in order', [order], async (trial) => {
    const messages = keyed(24);
    await trial.queue.send(messages);
    assertSameOrderPerKey(await trial.drain(await trial.open(), messages, 5), messages);
  }),

  check('order holds when all that is held is released together', [order], async (trial) => {
    const messages = keyed(12);
    await trial.queue.send(messages);
    const consumer = await trial.open();
    const held = [await consumer.takeOne(), ...(await consumer.receive(4, trial.quietMs))];
    await consumer.settle(held.map((delivery) => release(delivery)));
    assertSameOrderPerKey(await trial.drain(consumer, messages), messages);
  }),

  check('order holds for the subscription that takes over', [order], async (trial) => {
    const messages = keyed(12);
    await trial.queue.send(messages);
    const first = await trial.open('short');
    await first.takeOne();
    await first.close();
    assertSameOrderPerKey(await trial.drain(await trial.open(), messages), messages);
  }),
];
