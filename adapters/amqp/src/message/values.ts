import { Buffer } from 'node:buffer';
import rhea from 'rhea';
import type { Value } from '../wire/rhea-internals.ts';

export function itemsOf(list: Value | undefined): readonly Value[] {
  return Array.isArray(list?.value) ? list.value : [];
}

export function entriesOf(map: Value | undefined): Array<[key: string, value: Value]> {
  const items = itemsOf(map);
  return items.flatMap((key, index): Array<[string, Value]> => {
    const value = items[index + 1];
    if (index % 2 === 1 || !value) return [];
    // Each level of keys within keys would double the length of the JSON.
    if (Array.isArray(key.value)) throw new RangeError('A key is a map or a list.');
    return [[textOf(key), value]];
  });
}

export function isBinary(value: Value): value is Value & { readonly value: Buffer } {
  return value.type.name.startsWith('Vbin');
}

export function dateOf(value: Value | undefined): Date | undefined {
  const date = value?.type.name === 'Timestamp' ? new Date(Number(value.value)) : undefined;
  return Number.isNaN(date?.getTime()) ? undefined : date;
}

/** The text of a value that JSON can only hold as a string. */
function stringOf(typed: Value): string | undefined {
  const { type, value } = typed;
  if (typeof value === 'string') return value;
  if (Buffer.isBuffer(value)) return type.name === 'Uuid' ? rhea.uuid_to_string(value) : value.toString('base64');
  if (type.name === 'CharUTF32') return String.fromCodePoint(Number(value));
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return dateOf(typed)?.toISOString();
}

export function textOf(value: Value): string {
  return stringOf(value) ?? jsonOf(value);
}

function jsonOf(typed: Value): string {
  const { type, value } = typed;
  if (type.name.startsWith('Map')) {
    const members = entriesOf(typed).map(([key, member]) => `${JSON.stringify(key)}:${jsonOf(member)}`);
    return `{${members.join(',')}}`;
  }
  if (Array.isArray(value)) return jsonListOf(value);
  const text = stringOf(typed);
  if (text !== undefined) return JSON.stringify(text);
  return String(type.name === 'Boolean' ? Boolean(value) : value);
}

export function jsonListOf(items: readonly Value[]): string {
  return `[${items.map(jsonOf).join(',')}]`;
}
