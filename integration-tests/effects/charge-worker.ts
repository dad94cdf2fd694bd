import { type Absent, absent, type Confirmed, confirmed, createWorker, external, type Ledger } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { z } from 'zod';
import { sourceOf } from '../brokers/spec.ts';
import { announcing, holdIfAsked, report } from '../workers/harness.ts';
import { type ChargeSettings, isHeldAt, type Step, workflow } from './charge-protocol.ts';

type Store = Ledger['~store'];

const { databaseUrl, providerUrl, source, canLookUp }: ChargeSettings = JSON.parse(process.argv[2] ?? '');
const holds = new Map<string, Promise<void>>();

/** An order that comes to its step again, because a busy machine let its lease run out, joins the same hold. */
async function reach(step: Step, orderId = ''): Promise<void> {
  if (!isHeldAt(step, orderId)) return;
  if (!holds.has(orderId)) holds.set(orderId, holdIfAsked({ orderId }));
  await holds.get(orderId);
}

/** The real store, with the steps that lie outside the handler's own code. */
function withSteps(store: Store): Store {
  const orderIds = new Map<string, string | undefined>();
  return {
    ...store,
    async admit(admissions): ReturnType<Store['admit']> {
      const results = await store.admit(admissions);
      for (const [index, { snapshot }] of results.entries()) {
        if (snapshot) orderIds.set(snapshot.operationId, admissions[index]?.identity.key);
      }
      return results;
    },
    calls: {
      ...store.calls,
      async recordIntent(reservation, intent): ReturnType<Store['calls']['recordIntent']> {
        await reach('reserved', orderIds.get(reservation.operationId));
        const intended = await store.calls.recordIntent(reservation, intent);
        await reach('intended', orderIds.get(reservation.operationId));
        return intended;
      },
    },
    begin(options): ReturnType<Store['begin']> {
      const transaction = store.begin(options);
      const commit = transaction.commit.bind(transaction);
      transaction.commit = async (confirmations): ReturnType<typeof commit> => {
        const receipts = await commit(confirmations);
        await reach('committed', orderIds.get(options.reservation.operationId));
        return receipts;
      };
      return transaction;
    },
  };
}

const chargeCard = external({
  workflow,
  schema: z.object({ id: z.string() }),
  key: (order) => order.id,
  owner: 'payments',
  // An absence proves nothing until the cap has passed, so a short one saves time.
  lease: { duration: '3s', cap: canLookUp ? '5s' : '2m' },
  retry: { attempts: 20, delay: () => 250 },
  // It ignores `signal`, so only the worker's own checks stand between a stale owner and a second charge.
  async attempt({ id }): Promise<Confirmed> {
    await reach('sending', id);
    const response = await fetch(`${providerUrl}/${id}`, { method: 'POST' });
    const chargeId = await response.text();
    await reach('answered', id);
    return confirmed(chargeId);
  },
  async record({ id }, charge, { tx }): Promise<void> {
    await tx.query('insert into payments (order_id, charge_id) values ($1, $2)', [id, charge.id]);
    await reach('recording', id);
  },
  ...(canLookUp && {
    absentAfter: '1s',
    lookups: 1_000,
    async lookup({ id }: { id: string }): Promise<Confirmed | Absent> {
      const response = await fetch(`${providerUrl}/${id}`);
      const chargeId = await response.text();
      return response.status === 404 ? absent() : confirmed(chargeId);
    },
  }),
});

const ledger = postgresLedger({ connectionString: databaseUrl });
const running = createWorker({
  ledger: { ...ledger, '~store': withSteps(ledger['~store']) },
  migrate: true,
  consumers: [{ source: announcing(await sourceOf(source)), handler: chargeCard, concurrency: 32 }],
}).run();
process.once('SIGTERM', () => report({ kind: 'stopping' }));
await running;
await ledger.close();
