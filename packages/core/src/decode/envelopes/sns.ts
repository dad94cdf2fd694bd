import type { Header } from '../../ports/broker/delivery.ts';
import { type Envelope, Fields, jsonIn } from './envelope.ts';

export const sns: Envelope = (message) => {
  const notification = new Fields('an SNS notification', jsonIn(message).value);
  if (notification.all.Type !== 'Notification') {
    throw notification.refusal('its Type is not Notification. With raw message delivery, leave envelope out');
  }
  const attributes = notification.all.MessageAttributes ? notification.object('MessageAttributes') : undefined;
  const headers = Object.keys(attributes?.all ?? {}).map((name): Header => {
    const attribute = new Fields('an SNS notification', attributes?.all[name]);
    return [name, attribute.text('Type').startsWith('Binary') ? attribute.base64('Value') : attribute.text('Value')];
  });
  return {
    content: notification.bytes('Message'),
    headers: [...notification.headers('sns-', ['Message']), ...headers],
    id: notification.text('MessageId'),
    occurredAt: notification.time('Timestamp'),
  };
};
