import { expect, it } from 'vitest';
import { A, BY, charging, custodySettled, inDoubt, openShop, provider } from './scene.ts';

const HAPPENED = { outcome: 'happened', effectId: 'ch_1', ...BY };
const refusing = {
  key() {
    throw new Error('No key.');
  },
};

/** A step that a deploy adds. Its reply is lost, so once it has run, only that deploy's code serves the message. */
function added() {
  const mail = provider({ script: ['lose-reply'] });
  return { mail, notify: charging({ workflow: 'notify', attempt: mail.attempt }) };
}

it.each([
  ['another kind', ({ shop }) => shop.handler(), /now transactional/],
  ['no fingerprint of its version', ({ charge }) => charge({ fingerprint: { version: 2 } }), /version 1/],
  ['another pick under its version', ({ charge }) => charge({ fingerprint: { pick: [] } }), /has changed/],
  ['a handler that refuses it', ({ charge }) => charge(refusing), /key/],
])('runs no new step ahead of an open call that a deploy gives %s, so a rollback ends it', async (_, changed, why) => {
  const scene = await inDoubt();
  const { shop, payments, charge } = scene;
  const { mail, notify } = added();
  const deployed = await shop.start([notify, changed(scene)]);
  await shop.ledger.resolve(A, HAPPENED);
  await custodySettled(shop);
  expect(mail.charges).toEqual([]);
  expect(await shop.ledger.custody()).toMatchObject([
    { cause: 'unrouted', operation: A, reason: expect.stringMatching(why), dueAt: expect.any(Date) },
  ]);
  await deployed.stop();

  // Its next offer comes.
  await shop.ledger.query(`update ${shop.ledger.schema}.custody set due_at = now()`);
  await shop.start(charge());
  await expect.poll(shop.causes).toEqual([]);
  expect([await shop.rows(), payments.charges.length]).toEqual([['ch_1'], 1]);
});

it('runs no new step ahead of a finished one whose fingerprint version is gone, while a later one is open', async () => {
  const { shop, charge } = await inDoubt({ before: (shop) => [shop.handler({ workflow: 'note' })] });
  const { mail, notify } = added();
  await shop.start([notify, shop.handler({ workflow: 'note', fingerprint: { version: 2 } }), charge()]);
  await shop.ledger.resolve(A, HAPPENED);
  await custodySettled(shop);
  expect([mail.charges, await shop.causes()]).toEqual([[], ['unrouted']]);
});

it('runs a new step ahead of an imported one, and of an open call whose fingerprint version is kept', async () => {
  const shop = await openShop();
  const { attempt } = provider({ script: ['lose-reply'] });
  const first = { version: 1, pick: ['id'] };
  await shop.ledger.import({ workflow: 'note', keys: ['a'] }, BY);
  const old = await shop.start([shop.handler({ workflow: 'note' }), charging({ attempt, fingerprint: first })]);
  shop.send({ id: 'a' });
  await shop.drained();
  await old.stop();

  await shop.start([
    shop.handler({ workflow: 'log' }),
    shop.handler({ workflow: 'note', fingerprint: { version: 2 } }),
    charging({ attempt, fingerprint: { version: 2, previous: [first] } }),
  ]);
  await shop.ledger.resolve(A, HAPPENED);
  await expect.poll(shop.rows).toEqual(['a', 'ch_1']);
});
