import { Buffer, isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import type { MessageAttributeValue, SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import { type Header, headersWithId, ID_HEADER, type OutgoingMessage } from '@quittance/core';

/** The most for one message, and for one batch. */
export const MAX_BYTES = 1024 * 1024;
const MAX_ATTRIBUTES = 10;

const FORBIDDEN_CHARACTER = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;
const ATTRIBUTE_NAME = /^(?!aws\.|amazon\.)[\w-]+(?:\.[\w-]+)*$/i;
const FIFO_ID = /^[\x21-\x7E]{1,128}$/;

export interface Entry {
  readonly fields: Omit<SendMessageBatchRequestEntry, 'Id'>;
  /** As SQS counts them. */
  readonly bytes: number;
}

/** A key or an id that SQS would not take is replaced by its hash, which is as stable and as distinct. */
function fifoId(value: string): string {
  return FIFO_ID.test(value) ? value : createHash('sha256').update(value).digest('hex');
}

function attributeOf(value: Header[1]): MessageAttributeValue {
  if (typeof value === 'string' && !FORBIDDEN_CHARACTER.test(value)) return { DataType: 'String', StringValue: value };
  return { DataType: 'Binary', BinaryValue: Buffer.from(value) };
}

function headerProblem(headers: readonly Header[]): string | undefined {
  if (headers.length > MAX_ATTRIBUTES) {
    return `it has ${headers.length} headers, counting ${ID_HEADER}, and SQS takes ${MAX_ATTRIBUTES}`;
  }
  if (new Set(headers.map(([name]) => name)).size < headers.length) return 'SQS cannot carry a repeated header';
  if (headers.some(([, value]) => value.length === 0)) return 'SQS cannot carry an empty header';
  if (headers.some(([name]) => name.length > 256 || !ATTRIBUTE_NAME.test(name))) {
    return 'a header name must be up to 256 letters, digits, _, - and inner dots, and not start with AWS. or Amazon.';
  }
  return undefined;
}

/** The message as SQS takes it, or the reason why it never will. Sent anyway, some of these fail a whole batch. */
export function toEntry(message: OutgoingMessage, fifo: boolean): Entry | string {
  const { id, body, orderingKey } = message;
  if (!body?.length) return 'SQS cannot carry an empty body';
  const MessageBody = Buffer.from(body).toString();
  if (!isUtf8(body) || FORBIDDEN_CHARACTER.test(MessageBody)) {
    return 'SQS carries only UTF-8 text, with no control character but tab, line feed and carriage return';
  }
  const headers = headersWithId(message);
  const problem = headerProblem(headers);
  if (problem) return problem;

  // Each attribute's type counts too, and both types have six letters.
  const bytes = headers.reduce((sum, [name, value]) => sum + name.length + 6 + Buffer.byteLength(value), body.length);
  if (bytes > MAX_BYTES) return `it has ${bytes} bytes, and SQS takes ${MAX_BYTES}`;
  const MessageAttributes = Object.fromEntries(headers.map(([name, value]) => [name, attributeOf(value)]));
  const order = fifo ? { MessageGroupId: fifoId(orderingKey ?? id), MessageDeduplicationId: fifoId(id) } : {};
  return { bytes, fields: { MessageBody, MessageAttributes, ...order } };
}
