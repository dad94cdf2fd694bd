import { route, transactional } from 'quittance';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { insert, openShop } from '../worker/shop.ts';

const writer = (workflow, schema) =>
  transactional({
    workflow,
    schema,
    key: ({ id }) => id,
    run: ({ id }, { tx }) => insert(tx, { id: `${workflow} ${id}` }),
  });
const to = { placed: [writer('record'), writer('charge')], cancelled: writer('refund') };

async function routed(options, ...types) {
  const shop = await openShop();
  for (const [id, type] of types.entries()) shop.send({ id, type }, { headers: type ? { type } : {} });
  await shop.start(route(options), { concurrency: 1 });
  await shop.drained();
  return shop;
}

it.each(['type', { field: 'type' }, { header: 'type' }, (decoded) => decoded.type])(
  'runs the handlers of the type that %o gives, and keeps other types for a person',
  async (by) => {
    const shop = await routed({ by, to, otherwise: 'dead-letter' }, 'placed', 'cancelled', 'constructor', undefined);
    expect((await shop.rows()).sort()).toEqual(['charge 0', 'record 0', 'refund 1']);
    expect(await shop.ledger.custody({ needsPerson: true })).toMatchObject([
      { cause: 'unrouted', reason: 'The message has another type, and the route knows placed, cancelled.' },
      { cause: 'unrouted', reason: 'The message has no type, and the route knows placed, cancelled.' },
    ]);
  },
);

it('acknowledges a skipped type with a record that says so, and never a body that it cannot read', async () => {
  const shop = await routed({ by: 'type', to, otherwise: 'skip' }, 'shipped');
  shop.send('{');
  await shop.drained();
  const [{ key, workflow }, ...others] = await shop.ledger.list();
  expect([workflow, others, await shop.rows(), await shop.causes()]).toEqual(['unrouted', [], [], ['malformed']]);
  expect(JSON.stringify((await shop.inspect(key, workflow)).effect)).toContain(
    'Its route has no handler for its type.',
  );
});

it('skips a type in a header whatever its body', async () => {
  const shop = await routed({ by: { header: 'type' }, to, otherwise: 'skip' });
  for (const body of ['<xml/>', '']) shop.send(body, { headers: { type: 'shipped' } });
  await shop.drained();
  expect([(await shop.ledger.list()).length, await shop.causes()]).toEqual([2, []]);
});

it('never skips a message in custody that an unfinished operation needs, as after a rollback', async () => {
  const shop = await openShop();
  const routeTo = (known) => route({ by: 'type', to: known, otherwise: 'skip' });
  const newer = await shop.start(routeTo({ shipped: shop.handler({ retry: { attempts: 1 }, run: () => {} }) }));
  shop.send({ id: 'a', type: 'shipped' });
  await shop.drained();
  await newer.stop();
  await shop.ledger.redriveAll({}, { by: 'ann', reason: 'mended' });

  const older = await shop.start(routeTo({ cancelled: to.cancelled }));
  await expect
    .poll(() => shop.ledger.custody({ needsPerson: true }))
    .toMatchObject([{ cause: 'unrouted', attention: 'unserved' }]);
  await shop.ledger.query(
    `update ${shop.ledger.schema}.custody set due_at = now(), cause_since = now() - interval '2 hours'`,
  );
  await expect.poll(() => shop.ledger.custody({ needsPerson: true })).toMatchObject([{ dueAt: undefined }]);
  await older.stop();

  await shop.ledger.redriveAll({}, { by: 'ann', reason: 'deployed again' });
  await shop.start(routeTo({ shipped: shop.handler() }));
  await expect.poll(shop.rows).toEqual(['a']);
});

it('gives other types to a handler of last resort', async () => {
  const shop = await routed({ by: 'type', to, otherwise: writer('archive') }, 'shipped');
  expect(await shop.rows()).toEqual(['archive 0']);
});

it('makes each handler from the schema of all types', async () => {
  const schema = z.discriminatedUnion('type', [
    z.object({ type: z.literal('placed'), id: z.number(), total: z.number() }),
    z.object({ type: z.literal('cancelled'), id: z.number() }),
  ]);
  const made = { placed: (own) => writer('record', own), cancelled: (own) => writer('refund', own) };
  const shop = await routed({ schema, by: 'type', to: made, otherwise: 'dead-letter' }, 'placed', 'cancelled');
  expect([await shop.rows(), await shop.causes()]).toEqual([['refund 1'], ['invalid']]);
});

it.each([
  [{ by: 'type', to }, /otherwise must say what becomes of an unknown type/],
  [{ by: 'type', to: {}, otherwise: 'skip' }, /to must give a handler for each type/],
  [{ by: 'type', to: { placed: () => {} }, otherwise: 'skip' }, /to.placed must be a handler/],
  [{ by: { heder: 'type' }, to, otherwise: 'skip' }, /Did you mean 'header'/],
])('refuses a route that is not whole (%#)', (options, message) => {
  expect(() => route(options)).toThrow(message);
});
