import type { Message, MessageHeader } from '@confluentinc/kafka-javascript';
import type { Header } from '@quittance/core';
import type { LogRecord } from '@quittance/kafka';

/** The client makes each header an object of one property, so one named `__proto__` becomes its prototype. */
function headerOf(header: MessageHeader): Header {
  return Object.entries(header)[0] ?? ['__proto__', Object.getPrototypeOf(header)];
}

export function recordOf(message: Message): LogRecord {
  const { offset, timestamp = -1, value, size } = message;
  const key = typeof message.key === 'string' ? Buffer.from(message.key) : (message.key ?? null);
  const headers = message.headers?.map(headerOf) ?? [];
  const bytes = headers.reduce((sum, [name, content]) => sum + name.length + content.length, size + (key?.length ?? 0));
  return { offset: BigInt(offset), timestamp, key, body: value, headers, bytes };
}
