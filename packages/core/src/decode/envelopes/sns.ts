import type { Header } from '../../ports/broker/delivery.ts';
import { type Envelope, Fields } from './envelope.ts';

export const sns: Envelope = (content) => {
  const notification = Fields.in('an SNS notification', content);
  if (notification.all.Type !== 'Notification') {
    throw notification.refusal('its Type is not Notification. With raw message delivery, leave envelope out');
  }
  const attributes = notification.all.MessageAttributes ? notification.object('MessageAttributes') : undefined;
  const headers = Object.keys(attributes?.all ?? {}).map((name): Header => {
    const attribute = new Fields('an SNS notification', attributes?.all[name]);
    return [name, attribute.text('Type').startsWith('Binary') ? attribute.base64('Value') : attribute.text('Value')];
  });
  const message = notification.text('Message');
  if (/\p{Cs}/u.test(message)) throw notification.refusal('its Message is not valid Unicode');
  return {
    content: Buffer.from(message),
    headers,
    id: notification.text('MessageId'),
    occurredAt: notification.time('Timestamp'),
  };
};
