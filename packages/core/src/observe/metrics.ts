import { type Attributes, type BatchObservableResult, createNoopMeter, type Meter, metrics } from '@opentelemetry/api';
import type { OperatingStore } from '../ports/ledger/operating.ts';
import { INSTRUMENTATION, outboxAttributes } from './attributes.ts';
import type { Events } from './events.ts';
import type { Health } from './health.ts';
import type { LagMeter } from './lag.ts';

const SECONDS = {
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 60, 900],
  },
};

interface Measured {
  readonly events: Events;
  readonly ledger: OperatingStore;
  /** By the consumer's name. */
  readonly attributes: ReadonlyMap<string, Attributes>;
  readonly lags: ReadonlyMap<string, LagMeter>;
  health(): Health;
}

/** Feeds the registered meter provider, if there is one, until the result is called. No attribute is a key or an id. */
export function measure(worker: Measured): () => void {
  const meter = metrics.getMeter(INSTRUMENTATION);
  const stops = meter === createNoopMeter() ? [] : [...count(meter, worker), observe(meter, worker)];
  return () => {
    for (const stop of stops) stop();
  };
}

function count(meter: Meter, { events, attributes }: Measured): Array<() => void> {
  const consumed = meter.createCounter('messaging.client.consumed.messages', { unit: '{message}' });
  const processed = meter.createHistogram('messaging.process.duration', SECONDS);
  const sent = meter.createCounter('messaging.client.sent.messages', { unit: '{message}' });
  const attempts = meter.createHistogram('quittance.attempt.duration', SECONDS);
  const custody = meter.createCounter('quittance.custody.messages', { unit: '{message}' });
  const failures = meter.createCounter('quittance.receive.failures', { unit: '{failure}' });
  return [
    events.on('settled', ({ consumer, via, disposition, result, durationMs }) => {
      const source = attributes.get(consumer);
      if (via === 'broker') consumed.add(1, source);
      processed.record(durationMs / 1000, {
        ...source,
        'quittance.via': via,
        'quittance.ack.result': result ?? 'none',
        ...(disposition !== 'acked' && { 'error.type': disposition }),
      });
    }),
    events.on('attempt', ({ workflow, outcome, durationMs }) =>
      attempts.record(durationMs / 1000, { 'quittance.workflow': workflow, 'quittance.outcome': outcome }),
    ),
    events.on('sent', ({ destination, result }) =>
      sent.add(1, {
        ...outboxAttributes(destination, 'send'),
        ...(result !== 'published' && { 'error.type': result }),
      }),
    ),
    events.on('custody', ({ consumer, cause }) =>
      custody.add(1, { 'quittance.consumer': consumer, 'quittance.cause': cause }),
    ),
    events.on('receive-failed', ({ consumer, via }) =>
      failures.add(1, { 'quittance.consumer': consumer, 'quittance.via': via }),
    ),
  ];
}

/** The gauges of the ledger are the same on every worker. Each also has a zero, so that an alert on it can end. */
function observe(meter: Meter, { ledger, lags, health }: Measured): () => void {
  const gauges = {
    live: meter.createObservableGauge('quittance.worker.live'),
    ready: meter.createObservableGauge('quittance.worker.ready'),
    held: meter.createObservableGauge('quittance.consumer.held', { unit: '{message}' }),
    paused: meter.createObservableGauge('quittance.consumer.paused'),
    behind: meter.createObservableGauge('quittance.consumer.lag', { unit: '{message}' }),
    behindAge: meter.createObservableGauge('quittance.consumer.lag.age', { unit: 's' }),
    waiting: meter.createObservableGauge('quittance.needs_person.messages', { unit: '{message}' }),
    waited: meter.createObservableGauge('quittance.needs_person.age', { unit: 's' }),
    byCause: meter.createObservableGauge('quittance.needs_person.by_cause', { unit: '{item}' }),
    lag: meter.createObservableGauge('quittance.outbox.lag', { unit: 's' }),
  };
  const causes = new Set<string>();
  const callback = async (result: BatchObservableResult): Promise<void> => {
    const { live, ready, consumers } = health();
    result.observe(gauges.live, Number(live));
    result.observe(gauges.ready, Number(ready));
    for (const { name, state, held } of consumers) {
      result.observe(gauges.held, held, { 'quittance.consumer': name });
      result.observe(gauges.paused, Number(state === 'paused' || state === 'breaker-open'), {
        'quittance.consumer': name,
      });
    }
    for (const [name, { current, ageMs }] of lags) {
      if (current) result.observe(gauges.behind, current.messages, { 'quittance.consumer': name });
      // An SDK may go on exporting the last value of a gauge, so its age is always given.
      result.observe(gauges.behindAge, ageMs / 1000, { 'quittance.consumer': name });
    }
    const attention = await ledger.attention().catch(() => undefined);
    if (!attention) return;
    const { at, needsPerson, outbox } = attention;
    result.observe(
      gauges.waiting,
      needsPerson.reduce((sum, { count }) => sum + count, 0),
    );
    for (const { cause } of needsPerson) causes.add(cause);
    for (const cause of causes) {
      const count = needsPerson.find((group) => group.cause === cause)?.count ?? 0;
      result.observe(gauges.byCause, count, { 'quittance.cause': cause });
    }
    result.observe(gauges.waited, (at.getTime() - (needsPerson[0]?.since ?? at).getTime()) / 1000);
    result.observe(gauges.lag, Math.max(0, ...outbox.map(({ lagMs }) => lagMs)) / 1000);
  };
  meter.addBatchObservableCallback(callback, Object.values(gauges));
  return () => meter.removeBatchObservableCallback(callback, Object.values(gauges));
}
