import { Buffer, isUtf8 } from 'node:buffer';
import rhea from 'rhea';

/** An AMQP value with its type. A map's `value` is its keys and values, alternating. */
export interface Value {
  readonly type: { readonly name: string; readonly width: number };
  readonly value: unknown;
  readonly descriptor?: Value;
}

interface Reader {
  readonly buffer: Buffer;
  read(): Value;
  remaining(): number;
  read_bytes(count: number): Buffer;
  read_uint(width: number): number;
  read_size_count(width: number): { readonly count: number };
  read_fixed_width(type: Value['type']): unknown;
  read_variable_width(type: Value['type']): unknown;
}

const { Reader: RheaReader } = rhea.types as unknown as { Reader: new (bytes: Buffer) => Reader };

/** An array's nulls and zeros take no bytes, so ten bytes can stand for more items than memory holds. */
const MAX_ZERO_WIDTH_ITEMS = 65_536;

/** rhea's reader, but it neither rounds an integer nor mends a string, and does not trust a count. */
class ExactReader extends RheaReader {
  #items = 0;

  override read_size_count(width: number): { readonly count: number } {
    const limits = super.read_size_count(width);
    this.#items += limits.count;
    if (this.#items > this.buffer.length + MAX_ZERO_WIDTH_ITEMS) throw new RangeError('There are too many items.');
    return limits;
  }

  override read_fixed_width(type: Value['type']): unknown {
    if (type.name === 'Ulong') return this.read_bytes(8).readBigUInt64BE();
    if (type.name === 'Long' || type.name === 'Timestamp') return this.read_bytes(8).readBigInt64BE();
    return super.read_fixed_width(type);
  }

  override read_variable_width(type: Value['type']): unknown {
    const bytes = this.read_bytes(this.read_uint(type.width));
    if (type.name.startsWith('Vbin')) return bytes;
    if (!isUtf8(bytes)) throw new RangeError('A string is not UTF-8.');
    return bytes.toString();
  }
}

/** Throws unless the bytes are a whole number of well-formed values. */
export function readValues(bytes: Buffer): Value[] {
  const reader = new ExactReader(bytes);
  const values: Value[] = [];
  while (reader.remaining() > 0) values.push(reader.read());
  if (reader.remaining() < 0) throw new RangeError('A value is cut short.');
  return values;
}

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
