import { hash } from 'node:crypto';
import { type Envelope, Fields, jsonIn } from './envelope.ts';

/**
 * S3 gives an event no id, so one is made from what tells its events apart. Keys rest on it, so it may never change.
 */
export const s3: Envelope = (message) => {
  const kind = 'an S3 notification';
  const notification = new Fields(kind, jsonIn(message).value);
  const { Records: records, Event: test } = notification.all;
  if (test === 's3:TestEvent') {
    const id = notification.optional('RequestId') ?? '';
    return { content: { value: undefined }, headers: [], id, occurredAt: undefined, declared: 'test' };
  }
  if (!Array.isArray(records) || records.length !== 1)
    throw notification.refusal('it must have exactly one of Records');
  const record = new Fields(kind, records[0]);
  const object = record.object('s3').object('object');
  const occurredAt = record.time('eventTime');
  const value = {
    eventName: record.text('eventName'),
    bucket: record.object('s3').object('bucket').text('name'),
    key: keyOf(object),
    versionId: object.optional('versionId'),
    sequencer: object.optional('sequencer'),
    eTag: object.optional('eTag'),
    size: object.all.size,
  };
  const { eventName, bucket, key, versionId, sequencer = occurredAt.toISOString() } = value;
  const id = hash('sha256', JSON.stringify([eventName, bucket, key, versionId, sequencer]));
  const fields = [notification, record, record.object('s3')].flatMap((each) => each.headers('s3-', ['Records', 's3']));
  return { content: { value }, headers: [...fields, ['eventName', eventName]], id, occurredAt };
};

/** S3 writes a key as a form's field, with + for a space. */
function keyOf(object: Fields): string {
  const written = object.text('key');
  try {
    return decodeURIComponent(written.replaceAll('+', ' '));
  } catch {
    throw object.refusal('its key is not URL-encoded');
  }
}
