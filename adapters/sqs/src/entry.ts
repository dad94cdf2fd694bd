import { Buffer, isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import type { SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import { headersWithId, type OutgoingMessage } from '@quittance/core';
import { FORBIDDEN_CHARACTER, systemAttribute, toAttributes } from './attributes.ts';

/** The most for one message, and for one batch. */
export const MAX_BYTES = 1024 * 1024;

const FIFO_ID = /^[\x21-\x7E]{1,128}$/;

type Fields = Omit<SendMessageBatchRequestEntry, 'Id'>;

export interface Entry {
  readonly fields: Fields;
  /** As SQS counts them. */
  readonly bytes: number;
}

/** A key or an id that SQS would not take is replaced by its hash, which is as stable and as distinct. */
function fifoId(value: string): string {
  return FIFO_ID.test(value) ? value : createHash('sha256').update(value).digest('hex');
}

function groupOf({ id, orderingKey, headers }: OutgoingMessage, fifo: boolean): Partial<Fields> {
  if (fifo) return { MessageGroupId: fifoId(orderingKey ?? id), MessageDeduplicationId: fifoId(id) };
  // A copy from a standard queue stays with its tenant, for fair queuing.
  const tenant = orderingKey === undefined && systemAttribute(headers, 'MessageGroupId');
  return tenant ? { MessageGroupId: fifoId(tenant) } : {};
}

function traceOf({ headers }: OutgoingMessage): Partial<Fields> {
  const StringValue = systemAttribute(headers, 'AWSTraceHeader');
  return StringValue ? { MessageSystemAttributes: { AWSTraceHeader: { DataType: 'String', StringValue } } } : {};
}

/** The message as SQS takes it, or the reason why it never will. Sent anyway, some of these fail a whole batch. */
export function toEntry(message: OutgoingMessage, fifo: boolean): Entry | string {
  const { body } = message;
  if (!body?.length) return 'SQS cannot carry an empty body';
  const MessageBody = Buffer.from(body).toString();
  if (!isUtf8(body) || FORBIDDEN_CHARACTER.test(MessageBody)) {
    return 'SQS carries only UTF-8 text, with no control character but tab, line feed and carriage return';
  }
  const MessageAttributes = toAttributes(headersWithId(message));
  if (typeof MessageAttributes === 'string') return MessageAttributes;

  let bytes = body.length;
  for (const [name, { DataType = '', StringValue = '', BinaryValue }] of Object.entries(MessageAttributes)) {
    bytes += name.length + Buffer.byteLength(DataType) + Buffer.byteLength(BinaryValue ?? StringValue);
  }
  if (bytes > MAX_BYTES) return `it has ${bytes} bytes, and SQS takes ${MAX_BYTES}`;
  return { bytes, fields: { MessageBody, MessageAttributes, ...groupOf(message, fifo), ...traceOf(message) } };
}
