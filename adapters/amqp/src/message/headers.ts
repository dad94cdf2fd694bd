import { Buffer } from 'node:buffer';
import type { Header } from '@quittance/core';
import type { Value } from '../wire/rhea-internals.ts';
import { FIELD_HEADERS, PROPERTY_HEADERS } from './properties.ts';
import type { Sections } from './sections.ts';
import { entriesOf, isBinary, itemsOf, textOf } from './values.ts';

/** Whoever has it can settle the message on Service Bus. */
const LOCK_TOKEN = 'x-opt-lock-token';

/** What a broker rewrites as it delivers a message again, or passes it round a loop of dead-letter queues. */
const VARYING = [
  /^amqp-(ttl|absolute-expiry-time)$/,
  // RabbitMQ
  /^x-(delivery-count|acquired-count|death|opt-deaths|(first|last)-death-.*)$/,
  // ActiveMQ
  /^(JMSXDeliveryCount|JMSXGroupFirstForConsumer|x-opt-ORIG-.*)$/,
  // Service Bus
  /^x-opt-(locked-until|message-state)$/,
];

type Field = readonly [name: string, value: Value | undefined];

function headersOf(fields: readonly Field[]): Header[] {
  return fields.flatMap(([name, value]): Header[] => {
    if (!value || value.value === null) return [];
    return [[name, isBinary(value) ? Buffer.from(value.value) : textOf(value)]];
  });
}

/** The application properties, and the standard properties that a publisher sets from headers. */
export function applicationHeaders(sections: Sections): Header[] {
  const properties = itemsOf(sections('properties')[0]);
  return headersOf([
    ...entriesOf(sections('applicationProperties')[0]),
    ...PROPERTY_HEADERS.map(({ header, position }): Field => [header, properties[position]]),
  ]);
}

/**
 * All that is said about a message, with each name once, as a publisher needs it. The application's headers prevail, so
 * that a dead letter shows the routing key of the original and not its own.
 */
export function allHeaders(sections: Sections, application: readonly Header[]): Header[] {
  const annotations = (['footer', 'deliveryAnnotations', 'annotations'] as const)
    .flatMap((kind) => entriesOf(sections(kind)[0]))
    .filter(([name]) => name !== LOCK_TOKEN);
  const fields = (['header', 'properties'] as const).flatMap((kind) => {
    const items = itemsOf(sections(kind)[0]);
    return Object.entries(FIELD_HEADERS[kind]).map(([name, position]): Field => [name, items[position]]);
  });
  return [...new Map([...headersOf([...annotations, ...fields]), ...application])];
}

export function varyingAmong(headers: readonly Header[]): string[] {
  return headers.map(([name]) => name).filter((name) => VARYING.some((pattern) => pattern.test(name)));
}
