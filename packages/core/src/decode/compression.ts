import { Buffer, isUtf8 } from 'node:buffer';
import { brotliDecompressSync, gunzipSync, inflateRawSync, inflateSync, type Zlib, type ZlibOptions } from 'node:zlib';
import type { Header } from '../ports/broker/delivery.ts';
import { MAX_BYTES } from './body.ts';
import { textOf } from './delivery-info.ts';
import { Refusal } from './refusal.ts';

interface Format {
  readonly name: string;
  /** How its bytes begin, in hex. */
  readonly mark?: RegExp;
  /** What a header calls it, for a format that may have no mark. */
  readonly declaredAs?: RegExp;
  /** Absent where Node 20 cannot. */
  readonly expand?: (body: Uint8Array, options: ZlibOptions) => Buffer;
}

/** A mark counts before a name, because producers say `gzip` or `deflate` of zlib too. */
const FORMATS: readonly Format[] = [
  { name: 'gzip', mark: /^1f8b/, expand: gunzipSync },
  { name: 'zlib', mark: /^78(?:01|5e|9c|da)/, expand: whole(inflateSync) },
  { name: 'zstd', mark: /^28b52ffd/ },
  { name: 'bzip2', mark: /^425a68/ },
  { name: 'xz', mark: /^fd377a585a/ },
  { name: 'zip', mark: /^504b0304/ },
  { name: 'LZ4', mark: /^04224d18/, declaredAs: /\blz4\b/i },
  { name: 'Snappy', mark: /^(?:ff060000734e|82534e415050)/, declaredAs: /\bsnappy\b/i },
  { name: 'Brotli', declaredAs: /\b(?:br|brotli)\b/i, expand: whole(brotliDecompressSync) },
  { name: 'deflate', declaredAs: /\bdeflate\b/i, expand: whole(inflateRawSync) },
];

const UTF_16 = /^(?:fffe|feff)/;

/** `content-encoding`, also behind an adapter's prefix, and Celery's `compression`. */
const DECLARING_HEADER = /^(?:(?:[a-z]+-)?content[-_]?encoding|compression)$/i;

/** What grows past this is counted as the most that it may be, so that measuring a bomb takes no time. */
const MEASURED_BYTES = 4 * 1024 * 1024;

/** The body itself, unless it is compressed. Never throws. */
export function decompress(body: Uint8Array, headers: readonly Header[], limit = MAX_BYTES): Uint8Array | Refusal {
  const format = formatOf(body, headers);
  if (!format) return body;
  const { name, mark, expand } = format;
  if (!expand) {
    const fix = 'Send gzip, zlib or Brotli, or decompress it in a codec of your own.';
    return new Refusal('malformed', `The body is compressed with ${name}, which is not built in. ${fix}`);
  }
  try {
    return expand(body, { maxOutputLength: limit });
  } catch (error) {
    if (Object(error).code === 'ERR_BUFFER_TOO_LARGE')
      return new Refusal('oversized', `The body decompresses to more than the limit of ${limit} bytes.`);
    const seems = mark ? 'begins like' : 'is declared to be';
    return new Refusal('malformed', `The body ${seems} ${name}, but cannot be decompressed.`);
  }
}

/** What a body will grow to if it is compressed, and otherwise 0. It is measured, since only gzip says, and may lie. */
export function decompressedSize(body: Uint8Array, headers: readonly Header[]): number {
  const grown = decompress(body, headers, MEASURED_BYTES);
  if (grown instanceof Refusal) return grown.cause === 'oversized' ? MAX_BYTES : 0;
  return grown === body ? 0 : grown.length;
}

export function isCompressed(body: Uint8Array, headers: readonly Header[]): boolean {
  return formatOf(body, headers) !== undefined;
}

/** Text is never taken for compressed: `x^2` begins like zlib, and a proxy may decompress a body and leave its header. */
function formatOf(body: Uint8Array, headers: readonly Header[]): Format | undefined {
  if (isUtf8(body)) return undefined;
  const start = Buffer.from(body.subarray(0, 6)).toString('hex');
  if (UTF_16.test(start)) return undefined;
  const declared = headers.flatMap(([name, value]) => (DECLARING_HEADER.test(name) ? textOf(value) : [])).join();
  return FORMATS.find(({ mark }) => mark?.test(start)) ?? FORMATS.find(({ declaredAs }) => declaredAs?.test(declared));
}

/** Node stops where the first stream ends, and would drop what follows without a word. */
function whole(expand: NonNullable<Format['expand']>): NonNullable<Format['expand']> {
  return (body, options) => {
    const { buffer, engine } = expand(body, { ...options, info: true }) as unknown as { buffer: Buffer; engine: Zlib };
    if (engine.bytesWritten < body.length) throw new RangeError('Bytes follow the end of the stream.');
    return buffer;
  };
}
