import { Buffer } from 'node:buffer';
import { types } from 'node:util';
import { isRecord } from './instance.ts';

/** Far above what a decoder lets through, so it is met only by a value that contains itself. */
const MAX_DEPTH = 1000;

/**
 * The RFC 8785 text of a value. Stored fingerprints rest on it, so what it writes may never change, including for the
 * values that the RFC leaves out:
 *
 * - `undefined` is left out of an object and is `null` in an array.
 * - A bigint is what decoding its digits gives: a number if that is safe, else a string.
 * - Bytes are a string of padded base64, and a `Date` is its ISO string.
 * - A lone surrogate is a lower-case `\u` escape.
 * - An instance of a class is what its `toJSON` returns, or else its own fields if those are all that it has.
 *
 * Anything else throws a `TypeError`, since writing a `Map` as `{}` would hide a changed payload.
 */
export function canonicalJson(value: unknown): string {
  return write(value, 0);
}

function write(value: unknown, depth: number): string {
  switch (typeof value) {
    case 'string':
      return JSON.stringify(value);
    case 'boolean':
      return String(value);
    case 'number':
      if (!Number.isFinite(value)) throw unrepresentable(String(value));
      return String(value);
    case 'bigint':
      return Number.isSafeInteger(Number(value)) ? String(value) : `"${value}"`;
    case 'object':
      return value === null ? 'null' : writeObject(value, depth + 1);
    default:
      throw unrepresentable(value === undefined ? 'undefined' : `A ${typeof value}`);
  }
}

function writeObject(value: object, depth: number): string {
  if (depth > MAX_DEPTH) throw unrepresentable(`A cycle, or nesting deeper than ${MAX_DEPTH} levels,`);
  if (Array.isArray(value)) return writeItems(value, depth);
  if (isPlain(value)) return writeMembers(value, depth);
  if (types.isUint8Array(value)) return `"${Buffer.from(value).toString('base64')}"`;
  if (types.isDate(value)) {
    if (Number.isNaN(value.getTime())) throw unrepresentable('An invalid Date');
    return `"${value.toISOString()}"`;
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return write(value.toJSON(), depth);
  if (isRecord(value)) return writeMembers(value, depth);
  throw unrepresentable(`An instance of ${value.constructor?.name || 'a class'}, with state outside its own fields,`);
}

function writeItems(items: readonly unknown[], depth: number): string {
  let written = '';
  let separator = '';
  for (const item of items) {
    written += separator + write(item ?? null, depth);
    separator = ',';
  }
  return `[${written}]`;
}

function writeMembers(members: Record<string, unknown>, depth: number): string {
  let written = '';
  let separator = '';
  // The default order of `sort` is by UTF-16 code unit, which is the RFC's.
  for (const name of Object.keys(members).sort()) {
    const member = members[name];
    if (member === undefined) continue;
    written += `${separator}${JSON.stringify(name)}:${write(member, depth)}`;
    separator = ',';
  }
  return `{${written}}`;
}

/** Test runners make objects in another realm, which has its own `Object.prototype`. */
function isPlain(value: object): value is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

function unrepresentable(what: string): TypeError {
  return new TypeError(`${what} cannot be written as JSON.`);
}
