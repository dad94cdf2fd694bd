import { deepEqual } from 'node:assert/strict';
import { groupBy, type Header, type Message } from '@quittance/core';
import type { ConformanceCargo } from './subject.ts';

export function text(body: string, orderingKey?: string): Message {
  return { body: Buffer.from(body), headers: [], orderingKey };
}

export function textOf({ body }: Message): string {
  return Buffer.from(body ?? []).toString();
}

export function numbered(count: number): Message[] {
  return Array.from({ length: count }, (_, index) => text(`message ${index}`));
}

/** Three ordering keys, taking turns. */
export function keyed(count: number): Message[] {
  return Array.from({ length: count }, (_, index) => text(`message ${index}`, `key-${index % 3}`));
}

export function assertSameSet(actual: readonly Message[], expected: readonly Message[]): void {
  deepEqual(actual.map(textOf).sort(), expected.map(textOf).sort());
}

export function assertSameOrderPerKey(actual: readonly Message[], expected: readonly Message[]): void {
  const byKey = (messages: readonly Message[]): Map<string | undefined, string[]> =>
    new Map([...groupBy(messages, ({ orderingKey }) => orderingKey)].map(([key, ofKey]) => [key, ofKey.map(textOf)]));
  deepEqual(byKey(actual), byKey(expected));
}

export function headerValues({ headers }: Message, name: string): Buffer[] {
  return headers.flatMap(([each, value]) => (each === name ? Buffer.from(value) : []));
}

/** A broker may add headers, reorder those of different names, and give text as bytes. */
export function assertIntact(actual: Message, sent: Message): void {
  deepEqual(actual.body && Buffer.from(actual.body), sent.body && Buffer.from(sent.body));
  for (const [name] of sent.headers) deepEqual(headerValues(actual, name), headerValues(sent, name), `header ${name}`);
}

const everyByte = Uint8Array.from({ length: 256 }, (_, byte) => byte);
// Some brokers take a message with no content only if it has a header.
const marked: Header[] = [['kind', 'sample']];

/** Each would change under a careless trim, normalisation, or round trip through JSON or UTF-8. */
export const SAMPLES: Readonly<Record<ConformanceCargo | 'text', Message>> = {
  text: {
    body: Buffer.from(' {"n": 9007199254740993, "s": "größe e\u0301 € <&>"}\r\n\t'),
    headers: [
      ['Mixed-Case', 'größe €'],
      ['digits', '007'],
    ],
  },
  'binary-body': { body: everyByte, headers: marked },
  'empty-body': { body: new Uint8Array(), headers: marked },
  'no-body': { body: null, headers: marked },
  'binary-header': { body: Buffer.from('sample'), headers: [['mark', everyByte]] },
  'repeated-header': {
    body: Buffer.from('sample'),
    headers: [
      ['hop', 'first'],
      ['hop', 'second'],
    ],
  },
};

export const CARGO = Object.keys(SAMPLES).filter((kind): kind is ConformanceCargo => kind !== 'text');
