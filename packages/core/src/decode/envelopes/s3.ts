import { hash } from 'node:crypto';
import { type Envelope, Fields } from './envelope.ts';

/**
 * S3 gives an event no id, so one is made from what tells its events apart. Keys rest on it, so it may never change.
 */
export const s3: Envelope = (content) => {
  const kind = 'an S3 notification';
  const notification = Fields.in(kind, content);
  const { Records: records, Event: test } = notification.all;
  if (test === 's3:TestEvent')
    throw notification.refusal('it is the test that S3 sends when notifications are set up. Discard it');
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
  return { content: { value }, headers: [['eventName', eventName]], id, occurredAt };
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
