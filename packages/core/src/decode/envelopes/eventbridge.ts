import type { Header } from '../../ports/broker/delivery.ts';
import { type Envelope, Fields } from './envelope.ts';

export const eventbridge: Envelope = (content) => {
  const event = Fields.in('an EventBridge event', content);
  const headers = [
    ...['detail-type', 'source'].map((name): Header => [name, event.text(name)]),
    ...['account', 'region'].flatMap((name): Header[] => (event.optional(name) ? [[name, event.text(name)]] : [])),
  ];
  return {
    content: { value: event.object('detail').all },
    headers,
    id: event.text('id'),
    occurredAt: event.time('time'),
  };
};
