import { Buffer } from 'node:buffer';
import { types } from 'node:util';
import { ID_HEADER, sizeOf } from '../decode/delivery-info.ts';
import { hasCode, QuittanceError } from '../errors.ts';
import { kindOf } from '../options/check.ts';
import type { Header, Message } from '../ports/broker/delivery.ts';
import { textFlaw } from '../privacy/text.ts';
import { isRecord } from './destinations.ts';

const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
const MAX_KEY_BYTES = 1024;
const FIELDS = ['body', 'headers', 'orderingKey', 'deliverAt'];
const SHAPE = 'Write it as { body, headers?, orderingKey?, deliverAt? }, with the payload in body.';
const BODIES = 'Give a string, bytes or a JSON value.';

/** Checks what was given to `add` and copies it, so that later changes to the caller's objects are not published. */
export function encodeMessage(given: unknown): Message & { readonly deliverAt?: Date } {
  if (!isRecord(given)) throw invalid(`The message is ${kindOf(given)}. ${SHAPE}`);
  if (given.body === undefined) throw invalid(`The message has no body. ${SHAPE}`);
  if (Object.keys(given).some((field) => !FIELDS.includes(field))) {
    throw invalid(`The message has a field that would not be published. ${SHAPE}`);
  }
  const message = {
    body: encodeBody(given.body),
    headers: encodeHeaders(given.headers ?? []),
    orderingKey: checkOrderingKey(given.orderingKey),
  };
  const bytes = sizeOf(message);
  if (bytes > MAX_MESSAGE_BYTES) {
    throw invalid(`The message is ${bytes} bytes, above the limit of 10 MiB. Store it elsewhere and send a reference.`);
  }
  return given.deliverAt === undefined ? message : { ...message, deliverAt: checkTime(given.deliverAt) };
}

function checkTime(time: unknown): Date {
  if (types.isDate(time) && time.getUTCFullYear() >= 1 && time.getUTCFullYear() <= 9999) return new Date(time);
  throw invalid('deliverAt must be a valid Date, in the years 1 to 9999.');
}

function encodeBody(body: unknown): Uint8Array {
  if (types.isAnyArrayBuffer(body)) return new Uint8Array(body).slice();
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (typeof body !== 'string') return Buffer.from(toJson(body));
  if (/\p{Cs}/u.test(body)) throw invalid('The body holds a lone surrogate, which UTF-8 cannot carry. Give bytes.');
  return Buffer.from(body);
}

function toJson(body: unknown): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(body, refuseLoss);
  } catch (error) {
    if (hasCode(error, 'INVALID_MESSAGE')) throw error;
    // The error's own text can quote the body.
    throw invalid(`The body cannot be written as JSON: it contains itself, or reading it threw. ${BODIES}`);
  }
  if (text === undefined) throw invalid(`The body is ${kindOf(body)}. ${BODIES}`);
  return text;
}

/** `JSON.stringify` would write most of these as `{}` or `null` without a word. */
function refuseLoss(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint') throw lossy('a bigint', 'Write it as a string');
  if (typeof value === 'number' && !Number.isFinite(value)) throw lossy('NaN or Infinity', 'Write it as a string');
  if (typeof value !== 'object') return value;
  if (types.isMap(value) || types.isSet(value)) throw lossy('a Map or a Set', 'Make it an object or a list');
  if (types.isPromise(value)) throw lossy('a promise', 'Await it');
  return value;
}

function encodeHeaders(headers: unknown): Header[] {
  const pairs: unknown = isRecord(headers) ? Object.entries(headers) : headers;
  if (!Array.isArray(pairs) || !Array.from(pairs).every(isHeader)) {
    throw invalid('headers must be an object, or a list of [name, value], with strings or bytes as the values.');
  }
  // Headers that are passed on from a delivery carry that message's id, and this one gets its own.
  return (pairs as Header[])
    .filter(([name]) => name !== ID_HEADER)
    .map(([name, value]) => [name, typeof value === 'string' ? value : new Uint8Array(value)]);
}

function isHeader(pair: unknown): boolean {
  if (!Array.isArray(pair) || pair.length !== 2) return false;
  const [name, value]: unknown[] = pair;
  return typeof name === 'string' && name !== '' && (typeof value === 'string' || types.isUint8Array(value));
}

function checkOrderingKey(key: unknown): string | undefined {
  if (key === undefined) return undefined;
  const flaw = typeof key === 'string' ? textFlaw(key, MAX_KEY_BYTES) : `is ${kindOf(key)}`;
  if (flaw === undefined) return String(key);
  throw invalid(`orderingKey ${flaw}. Give a string of up to ${MAX_KEY_BYTES} bytes, or leave it out.`);
}

function lossy(what: string, fix: string): QuittanceError {
  return invalid(`The body holds ${what}, which JSON cannot carry. ${fix}.`);
}

function invalid(message: string): QuittanceError {
  return new QuittanceError('INVALID_MESSAGE', `outbox.add: ${message}`);
}
