import { PermanentError } from 'quittance';
import { insert, openShop } from './shop.ts';

/** A worker that fails each order for which `faults` has a reason. */
export async function failingShop() {
  const shop = await openShop();
  const faults = new Map();
  const run = (order, { tx }) =>
    faults.has(order.id) ? Promise.reject(new PermanentError(faults.get(order.id))) : insert(tx, order);
  await shop.start(shop.handler({ run, tenant: (order) => order.tenant ?? 'acme' }));
  const dead = async (filter = {}) => (await shop.ledger.custody(filter)).filter(({ dueAt }) => !dueAt);
  const keys = async (filter = {}) => (await dead(filter)).map(({ operation }) => operation?.key).sort();
  return {
    ...shop,
    faults,
    dead,
    keys,
    async fail(reasons, fields = {}) {
      for (const [id, reason] of Object.entries(reasons)) {
        faults.set(id, reason);
        shop.send({ id, ...fields });
      }
      await shop.drained();
    },
  };
}
