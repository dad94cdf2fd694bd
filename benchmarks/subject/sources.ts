import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivery, ScopeLabel, SettlementResult, Source, Subscription } from 'quittance';
import type { Meter } from './meter.ts';
import type { Supply } from './supply.ts';

const SCOPE: ScopeLabel = {
  broker: 'none',
  mode: 'orders made on demand',
  client: 'the benchmark',
  lease: { kind: 'connection' },
  ackProves: 'accepted',
  redeliveredBy: 'nothing',
  ordered: false,
  maxReleaseDelayMs: 0,
  canReject: false,
};

/** A source that costs next to nothing, and never delivers anything again. */
export function suppliedSource(supply: Pick<Supply, 'next'>): Source {
  let count = 0;
  const subscription: Subscription = {
    scope: SCOPE,
    async receive(capacity, signal): Promise<Delivery[]> {
      const bodies = await supply.next(capacity);
      if (bodies.length === 0) await sleep(20_000, undefined, { signal });
      return bodies.map((body) => ({ id: `message-${count++}`, body, headers: [] }));
    },
    extend: async () => [],
    settle: async (settlements) => settlements.map((): SettlementResult => ({ status: 'accepted' })),
    close: async () => {},
  };
  return { name: 'orders', open: async () => subscription, describe: async () => ({ settings: {}, unknown: [] }) };
}

/** Tells the meter of each delivery and its ack. */
export function meteredSource(source: Source, meter: Meter): Source {
  const takenAt = new Map<Delivery, number>();
  const metered = (inner: Subscription): Subscription => ({
    scope: inner.scope,
    async receive(capacity, signal): Promise<Delivery[]> {
      const deliveries = await inner.receive(capacity, signal);
      const now = meter.take(deliveries.length);
      for (const delivery of deliveries) takenAt.set(delivery, now);
      return deliveries;
    },
    extend: (deliveries, ms) => inner.extend(deliveries, ms),
    settle(settlements): Promise<SettlementResult[]> {
      for (const { action, delivery } of settlements) {
        const since = takenAt.get(delivery);
        if (action === 'ack' && since !== undefined) meter.finish(since);
        takenAt.delete(delivery);
      }
      return inner.settle(settlements);
    },
    close: () => inner.close(),
  });
  return {
    name: source.name,
    open: async (signal, options) => metered(await source.open(signal, options)),
    describe: () => source.describe(),
  };
}
