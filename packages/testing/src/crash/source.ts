import { setMaxListeners } from 'node:events';
import type { Delivery, SettlementResult, Source, Subscription } from '@quittance/core';
import type { SimulatedProcess } from './simulated-process.ts';

function subscriptionIn(host: SimulatedProcess, subscription: Subscription): Subscription {
  // Closing settles nothing, so to the broker it is a dropped connection.
  const forget = host.own(() => subscription.close());
  const signals = new WeakMap<AbortSignal, AbortSignal>();
  const originals = new WeakMap<Delivery, Delivery>();
  const original = (delivery: Delivery): Delivery => originals.get(delivery) ?? delivery;

  /** A dead process must not hear that its deliveries were lost. */
  function relay(lost: AbortSignal): AbortSignal {
    const known = signals.get(lost);
    if (known) return known;
    const relayed = new AbortController();
    setMaxListeners(0, relayed.signal);
    const abort = (): void => host.enter(() => relayed.abort(lost.reason));
    if (lost.aborted) abort();
    else lost.addEventListener('abort', abort, { once: true });
    signals.set(lost, relayed.signal);
    return relayed.signal;
  }

  function arrive(delivery: Delivery): Delivery {
    if (!delivery.lost) return delivery;
    const copy = { ...delivery, lost: relay(delivery.lost) };
    originals.set(copy, delivery);
    return copy;
  }

  function answer(result: SettlementResult): SettlementResult {
    return result.status === 'deferred' ? { ...result, result: host.awaited(result.result) } : result;
  }

  return {
    scope: subscription.scope,
    receive: (capacity, signal) =>
      host.call('source.receive', async () => (await subscription.receive(capacity, signal)).map(arrive)),
    extend: (deliveries, ms) => host.call('source.extend', () => subscription.extend(deliveries.map(original), ms)),
    settle: (settlements) =>
      host.call('source.settle', async () => {
        const sent = settlements.map((settlement) => ({ ...settlement, delivery: original(settlement.delivery) }));
        return (await subscription.settle(sent)).map(answer);
      }),
    close: () => host.call('source.close', () => subscription.close().finally(forget)),
  };
}

/** The source as one process reaches it. */
export function sourceIn(host: SimulatedProcess, source: Source): Source {
  return {
    name: source.name,
    formerNames: source.formerNames?.bind(source),
    describe: () => host.call('source.describe', () => source.describe()),
    open: (signal, options) =>
      host.call('source.open', async () => subscriptionIn(host, await source.open(signal, options))),
  };
}
