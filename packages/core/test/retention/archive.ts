import { admission, type Bench, releaseIn, reservationOf } from '../../../postgres/test/suite/bench.ts';

export const daysAgo = (days) => new Date(Date.now() - days * 86_400_000);

/** A bench on which operations can be finished and made old. Their retention is one day. */
export function archiveOn(bench: Bench, schema = 'quittance') {
  const { store, query } = bench;
  const arrive = async (key, changes = {}) => (await store.admit([admission(key, changes)]))[0];
  const settle = (snapshot, arrival, disposition = 'acked', result = 'accepted') =>
    store.recordSettlements([
      {
        operationId: snapshot.operationId,
        arrivalId: arrival.id,
        disposition,
        result,
        extensions: 0,
        leaseLost: false,
      },
    ]);

  return {
    ...bench,
    arrive,
    settle,
    /** Takes a message from its arrival to its ack. */
    async finish(key, changes = {}, result = 'accepted') {
      const message = admission(key, changes);
      const [{ snapshot }] = await store.admit([message]);
      await bench.begin(snapshot).commit({});
      await settle(snapshot, message.arrival, 'acked', result);
      return snapshot;
    },
    async fail(key, kind = 'terminal') {
      const { snapshot } = await arrive(key);
      return releaseIn(store, reservationOf(snapshot), { kind, reason: 'no', delayMs: 0 }, undefined);
    },
    async expire() {
      await query(`update ${schema}.operations set retained_until = now() - interval '1 hour' + id * interval '1 ms'`);
      await query(`update ${schema}.operations set created_at = created_at - interval '2 days'`);
      await query(`update ${schema}.further_deliveries set received_at = received_at - interval '2 days'`);
    },
    keys: async () => (await query(`select key from ${schema}.operations order by key`)).rows.map((row) => row.key),
    count: async (from) => Number((await query(`select count(*) from ${schema}.${from}`)).rows[0].count),
  };
}
