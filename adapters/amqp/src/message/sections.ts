import type { Buffer } from 'node:buffer';
import { readValues, type Value } from '../wire/rhea-internals.ts';

/** A section is marked with a number or with a name. */
const SECTIONS = {
  header: [0x70, 'amqp:header:list'],
  deliveryAnnotations: [0x71, 'amqp:delivery-annotations:map'],
  annotations: [0x72, 'amqp:message-annotations:map'],
  properties: [0x73, 'amqp:properties:list'],
  applicationProperties: [0x74, 'amqp:application-properties:map'],
  data: [0x75, 'amqp:data:binary'],
  sequence: [0x76, 'amqp:amqp-sequence:list'],
  value: [0x77, 'amqp:amqp-value:*'],
  footer: [0x78, 'amqp:footer:map'],
} as const;

/** A message's sections of one kind. */
export type Sections = (kind: keyof typeof SECTIONS) => Value[];

/** Throws unless the bytes are well formed. */
export function sectionsOf(payload: Buffer): Sections {
  const values = readValues(payload);
  return (kind) => {
    const [code, name] = SECTIONS[kind];
    return values.filter(({ descriptor }) => descriptor?.value === name || Number(descriptor?.value) === code);
  };
}
