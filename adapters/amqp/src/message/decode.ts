import { Buffer } from 'node:buffer';
import type { Delivery, Header } from '@quittance/core';
import { readValues, type Value } from '../wire/rhea-internals.ts';
import { PROPERTY_HEADERS } from './properties.ts';
import { dateOf, entriesOf, isBinary, itemsOf, jsonListOf, textOf } from './values.ts';

/** A section is marked with a number or with a name. */
const SECTIONS = {
  header: [0x70, 'amqp:header:list'],
  annotations: [0x72, 'amqp:message-annotations:map'],
  properties: [0x73, 'amqp:properties:list'],
  applicationProperties: [0x74, 'amqp:application-properties:map'],
  data: [0x75, 'amqp:data:binary'],
  sequence: [0x76, 'amqp:amqp-sequence:list'],
  value: [0x77, 'amqp:amqp-value:*'],
} as const;

const HEADER = { firstAcquirer: 3, deliveryCount: 4 };
const PROPERTIES = { messageId: 0, groupId: 10 };

type Sections = (kind: keyof typeof SECTIONS) => Value[];

/** Never throws. A message that cannot be read is handed over whole as its body, so that custody can keep it. */
export function decode(payload: Buffer, lost: AbortSignal): Delivery {
  try {
    const values = readValues(payload);
    const sections: Sections = (kind) => {
      const [code, name] = SECTIONS[kind];
      return values.filter(({ descriptor }) => descriptor?.value === name || Number(descriptor?.value) === code);
    };
    return { ...deliveryOf(sections), lost };
  } catch {
    return { body: Buffer.from(payload), headers: [], lost };
  }
}

function deliveryOf(sections: Sections): Delivery {
  const properties = itemsOf(sections('properties')[0]).map((field) => (field.value === null ? undefined : field));
  const annotations = new Map(entriesOf(sections('annotations')[0]));
  const id = properties[PROPERTIES.messageId];
  const group = properties[PROPERTIES.groupId];
  return {
    body: bodyOf(sections),
    headers: [
      ...entriesOf(sections('applicationProperties')[0]).flatMap(([name, value]) => headerOf(name, value)),
      ...PROPERTY_HEADERS.flatMap(({ header, position }) => headerOf(header, properties[position])),
    ],
    id: id && textOf(id),
    orderingKey: (group && textOf(group)) || undefined,
    receiveCount: receiveCountOf(itemsOf(sections('header')[0]), annotations),
    // `creation_time` is left out: it is the producer's clock.
    enqueuedAt: dateOf(annotations.get('x-opt-enqueued-time')),
  };
}

function headerOf(name: string, value: Value | undefined): Header[] {
  if (!value || value.value === null) return [];
  return [[name, isBinary(value) ? Buffer.from(value.value) : textOf(value)]];
}

/** Always a copy, since a slice would keep the socket's whole read alive. */
function bodyOf(sections: Sections): Buffer | null {
  const [data, sequences, [value]] = [sections('data'), sections('sequence'), sections('value')];
  if (data.length > 0) return Buffer.concat(data.map(bytesOf));
  if (sequences.length > 0) return Buffer.from(jsonListOf(sequences.flatMap(itemsOf)));
  return !value || value.value === null ? null : Buffer.from(bytesOf(value));
}

function bytesOf(value: Value): Buffer {
  return isBinary(value) ? value.value : Buffer.from(value.value === null ? '' : textOf(value));
}

function receiveCountOf(header: readonly Value[], annotations: ReadonlyMap<string, Value>): number | undefined {
  // RabbitMQ's quorum queues count every return in the annotation, and only failures in the header.
  const counted = annotations.get('x-delivery-count') ?? header[HEADER.deliveryCount];
  const earlier = Number(counted?.value ?? 0);
  if (earlier > 0) return earlier + 1;
  // Its classic queues count nothing, and only say that this is not the first time.
  const firstAcquirer = header[HEADER.firstAcquirer]?.value ?? true;
  return firstAcquirer || !annotations.has('x-routing-key') ? 1 : undefined;
}
