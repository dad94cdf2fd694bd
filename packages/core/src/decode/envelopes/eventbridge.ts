import type { Header } from '../../ports/broker/delivery.ts';
import { type Envelope, Fields, jsonIn } from './envelope.ts';

export const eventbridge: Envelope = (message) => {
  const { value, rounded } = jsonIn(message);
  const event = new Fields('an EventBridge event', value);
  const headers = [
    ...event.headers('eventbridge-', ['detail']),
    ...['detail-type', 'source'].map((name): Header => [name, event.text(name)]),
    ...['account', 'region'].flatMap((name): Header[] => (event.optional(name) ? [[name, event.text(name)]] : [])),
  ];
  return {
    // Scheduler sends its detail as a string.
    content:
      typeof event.all.detail === 'string' ? event.bytes('detail') : { value: event.object('detail').all, rounded },
    headers,
    id: event.text('id'),
    occurredAt: event.time('time'),
  };
};
