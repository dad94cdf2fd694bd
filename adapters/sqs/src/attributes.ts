// Between headers and SQS's attributes, in both directions.

import { Buffer } from 'node:buffer';
import type { Message, MessageAttributeValue } from '@aws-sdk/client-sqs';
import { CAUSE_HEADER, type Header, ID_HEADER } from '@quittance/core';

const MAX_ATTRIBUTES = 10;
export const FORBIDDEN_CHARACTER: RegExp = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;
const ATTRIBUTE_NAME = /^(?!aws\.|amazon\.)[\w-]+(?:\.[\w-]+)*$/i;

/** Starts the header of a system attribute. No attribute's name can have a colon, so no producer's is hidden by it. */
export const SYSTEM = 'sqs:';
/** Starts the header that gives an attribute's type, where that is not plain `String` or `Binary`. */
const DATA_TYPE = `${SYSTEM}DataType:`;
const SENDER = `${SYSTEM}SenderId`;

/** The one attribute that holds, as JSON, the headers which SQS cannot carry as attributes of their own. */
const PACKED = 'quittance-headers';
type PackedHeader = readonly [name: string, value: string | { readonly base64: string }];

/** A message's attributes, and then what SQS says of it. A copy has what SQS said of the original. */
export function headersOf({ MessageAttributes = {}, Attributes = {} }: Message): Header[] {
  const { [PACKED]: packed, ...plain } = MessageAttributes;
  const carried = unpack(packed?.StringValue);
  const attributes = Object.entries(carried ? plain : MessageAttributes);
  const { ApproximateReceiveCount: _, ...system } = Attributes;
  const said = [
    ...attributes.flatMap(([name, { DataType = 'String' }]): Header[] =>
      DataType === 'String' || DataType === 'Binary' ? [] : [[DATA_TYPE + name, DataType]],
    ),
    ...Object.entries(system).map(([name, value]): Header => [SYSTEM + name, value]),
  ];
  const carriedNames = new Set(carried?.map(([name]) => name));
  return [
    ...attributes.map(([name, { BinaryValue, StringValue }]): Header => [name, BinaryValue ?? StringValue ?? '']),
    ...(carried ?? []).filter(([name, value]) => name !== SENDER || value !== system.SenderId),
    // Any sender can write the packed attribute, so SQS has the last word on who sent the message.
    ...said.filter(([name]) => name === SENDER || !carriedNames.has(name)),
  ];
}

/** The text of a system attribute, in a message that is a copy of a delivery. */
export function systemAttribute(headers: readonly Header[], name: string): string | undefined {
  return textOf(headers, SYSTEM + name);
}

/**
 * The attributes for some headers, or the reason why there can be none. Packing hides a header from any consumer that
 * is not Quittance, so a producer's own is packed only in a dead letter, which must get through whatever it has.
 */
export function toAttributes(headers: readonly Header[]): Record<string, MessageAttributeValue> | string {
  const isDeadLetter = headers.some(([name]) => name === CAUSE_HEADER);
  const own = headers.filter(([name]) => !name.includes(':'));
  const flaw = isDeadLetter ? undefined : flawOf(own);
  if (flaw) return flaw;

  const fit = own.filter((header) => !flawOf([header]) && own.filter(([name]) => name === header[0]).length === 1);
  const needsPacking = fit.length < headers.length || fit.length > MAX_ATTRIBUTES;
  // Quittance's own give up their places first.
  const ranked = needsPacking ? fit.filter(([name]) => name !== PACKED).toSorted((a, b) => rank(a) - rank(b)) : fit;
  const kept = new Set(needsPacking ? ranked.slice(0, MAX_ATTRIBUTES - 1) : ranked);
  const attributes = [...kept].map(([name, value]) => [name, attributeOf(value, textOf(headers, DATA_TYPE + name))]);
  if (needsPacking) attributes.push([PACKED, attributeOf(pack(headers.filter((header) => !kept.has(header))))]);
  return Object.fromEntries(attributes);
}

function rank([name]: Header): number {
  return [ID_HEADER, CAUSE_HEADER].indexOf(name);
}

function textOf(headers: readonly Header[], name: string): string | undefined {
  const [, value] = headers.findLast(([each]) => each === name) ?? [];
  return value === undefined ? undefined : Buffer.from(value).toString();
}

function flawOf(headers: readonly Header[]): string | undefined {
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

function attributeOf(value: Header[1], type = ''): MessageAttributeValue {
  if (typeof value === 'string' && !FORBIDDEN_CHARACTER.test(value)) {
    return { DataType: /^(String|Number)(\.|$)/.test(type) ? type : 'String', StringValue: value };
  }
  return { DataType: type.startsWith('Binary.') ? type : 'Binary', BinaryValue: Buffer.from(value) };
}

/** In ASCII, so that no character in it is one that SQS forbids. */
function pack(headers: readonly Header[]): string {
  const packed = headers.map(
    ([name, value]): PackedHeader => [
      name,
      typeof value === 'string' ? value : { base64: Buffer.from(value).toString('base64') },
    ],
  );
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(packed).replace(/[^\x20-\x7E]/g, escaped);
}

/** `undefined` for anything that `pack` did not write, which then stays an ordinary header. */
function unpack(text: string | undefined): Header[] | undefined {
  if (text === undefined) return undefined;
  try {
    const headers = (JSON.parse(text) as PackedHeader[]).map(
      ([name, value]): Header => [
        name,
        typeof value === 'string' ? value : new Uint8Array(Buffer.from(value.base64, 'base64')),
      ],
    );
    return headers.every(([name]) => typeof name === 'string') && pack(headers) === text ? headers : undefined;
  } catch {
    return undefined;
  }
}
