import { skipped } from 'quittance';
import { openShop } from '../worker/shop.ts';

/** Sends each `[body, headers]` to a consumer whose handler only looks, and says what it saw and what was refused. */
export async function delivered(consumer, ...messages) {
  const shop = await openShop();
  const seen = [];
  const run = (payload, { delivery }) => {
    seen.push({ payload, ...delivery });
    return skipped('seen');
  };
  const { key = (_, { id }) => id, ...options } = consumer;
  for (const [body, headers] of messages) shop.send(body, { headers });
  await shop.start(shop.handler({ key, run }), { concurrency: 1, ...options });
  await shop.drained();
  const refused = (await shop.ledger.custody()).map(({ cause, reason }) => `${cause}: ${reason}`);
  return { shop, seen, payloads: seen.map(({ payload }) => payload), refused };
}
