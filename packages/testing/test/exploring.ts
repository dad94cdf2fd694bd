import { setTimeout as realDelay, setImmediate as realTurn } from 'node:timers/promises';
import { absent, confirmed, type ExternalOptions, external, type TransactionalOptions, transactional } from 'quittance';
import { type ExploreOptions, exploreCrashes, type Sandbox } from 'quittance/testing';

export const INSERT = "insert into orders values ('a')";
export const identity = { workflow: 'order', key: () => 'a' };

export let db: Sandbox['ledger'];
/** The provider's books: the key of each charge. */
export let charges: string[];

export async function charge(key: string, { suppresses = false } = {}) {
  await realDelay(1);
  if (!suppresses || !charges.includes(key)) charges.push(key);
  return confirmed(key);
}

export const lookup: ExternalOptions['lookup'] = async (_, { idempotencyKey }) => {
  await realTurn();
  return charges.includes(idempotencyKey) ? confirmed(idempotencyKey) : absent();
};
export const rows = async () => (await db.query('select from orders')).rowCount;
export const running = (run: TransactionalOptions['run']) => transactional({ ...identity, run });
export const calling = (options: Partial<ExternalOptions>) =>
  external({
    ...identity,
    attempt: (_, { idempotencyKey }) => charge(idempotencyKey, { suppresses: 'idempotencyWindow' in options }),
    ...options,
  });
export const sound = running((_, { tx }) => tx.query(INSERT));

export function explore(handler: ExploreOptions['handler'], options: Partial<ExploreOptions> = {}) {
  return exploreCrashes({
    handler,
    message: {},
    patience: '20s',
    async setup({ ledger }) {
      [db, charges] = [ledger, []];
      await ledger.query('create table orders (id text)');
    },
    count: async () => (await rows()) + charges.length,
    ...options,
  });
}
