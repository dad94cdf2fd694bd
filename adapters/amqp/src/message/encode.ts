import { Buffer } from 'node:buffer';
import { ID_HEADER, type OutgoingMessage } from '@quittance/core';
import rhea from 'rhea';
import { GROUP_HEADER, PROPERTY_HEADERS, TYPE_HEADER } from './properties.ts';

const PRINTABLE_ASCII = /^[ -~]*$/;

/** The message as a broker takes it, or why AMQP cannot carry it. */
export function encode({ id, body, headers, orderingKey }: OutgoingMessage): Buffer | { readonly flaw: string } {
  const byName = new Map(headers);
  if (byName.size < headers.length) return { flaw: 'Two headers share a name, which AMQP cannot carry.' };
  if (!byName.has(ID_HEADER)) byName.set(ID_HEADER, id);

  const properties: Record<string, string> = {};
  for (const { header, property } of PROPERTY_HEADERS) {
    const value = byName.get(header);
    // Some of these are symbols, which hold nothing else. Any other value stays an ordinary header.
    if (typeof value !== 'string' || !PRINTABLE_ASCII.test(value)) continue;
    properties[property] = value;
    byName.delete(header);
  }

  const carriedGroup = byName.get(GROUP_HEADER);
  const group = orderingKey ?? (typeof carriedGroup === 'string' ? carriedGroup : undefined);
  byName.delete(GROUP_HEADER);
  const type = byName.get(TYPE_HEADER);

  const applicationProperties = Object.create(null);
  for (const [name, value] of byName) applicationProperties[name] = typeof value === 'string' ? value : bufferOf(value);
  return rhea.message.encode({
    ...properties,
    durable: true,
    message_id: id,
    group_id: group,
    message_annotations: typeof type === 'string' ? { [TYPE_HEADER]: type } : undefined,
    application_properties: applicationProperties,
    body: body && rhea.message.data_section(bufferOf(body)),
  });
}

function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
