import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeJson } from '../src/decode/json/read.ts';
import { Refusal } from '../src/decode/refusal.ts';

const decode = (text: string) => decodeJson(Buffer.from(text));
const malformed = (reason: string) => new Refusal('malformed', reason);
const LIMIT = 32 * 1024 * 1024;

describe('bodies', () => {
  test('no body, an empty body and the text null are told apart', () => {
    expect(decodeJson(null)).toEqual(malformed('The message has no body.'));
    expect(decode('')).toEqual(malformed('The body is empty.'));
    expect(decode('null')).toBeNull();
  });

  test('a byte order mark, UTF-16 and a view into a larger buffer read the same as plain UTF-8', () => {
    const text = '{"name":"Zoë 😀"}';
    const bodies = [
      Buffer.from(`\ufeff${text}`),
      Buffer.from(`\ufeff${text}`, 'utf16le'),
      Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
      Buffer.from(`xx${text}xx`).subarray(2, -2),
    ];
    for (const body of bodies) expect(decodeJson(body)).toEqual({ name: 'Zoë 😀' });
  });

  test('bytes that are not text are refused, and the next body is unharmed', () => {
    expect(decodeJson(Buffer.from('"Zoë"', 'latin1'))).toEqual(malformed('The body is not valid UTF-8.'));
    expect(decodeJson(Uint8Array.of(0xff, 0xfe, 0x31))).toEqual(malformed('The body is not valid UTF-16LE.'));
    expect(decodeJson(Uint8Array.of(0x31, 0xe2, 0x82))).toBeInstanceOf(Refusal);
    expect(decode('1')).toBe(1);
  });

  test('a syntax error gives at most a position, never the text', () => {
    expect(decode('{"card":"4111",}')).toEqual(
      malformed('The body is not valid JSON at position 15: it has a trailing comma.'),
    );
    expect(decode('{"card":')).toEqual(malformed('The body is not valid JSON: it ends too early.'));
    expect(decode('x at position 4111')).toEqual(malformed('The body is not valid JSON.'));
  });

  test.each([
    ['[1,]', 'trailing comma'],
    ['// order\n{"id":1}', 'a comment'],
    ['{"id":1 /* one */}', 'a comment'],
    ['```json\n{"id":1}\n```', 'a Markdown fence'],
    ["{'id': 1}", 'quotes other than'],
    ['<order/>', 'XML'],
    ['{"id":1}\n{"id":2}', 'more than one value'],
    ['{"id":"a\nb"}', 'a line break'],
    ['{"id":"a', 'ends too early'],
    ['{"id":1', 'ends too early'],
    [' \r\n', 'blank'],
    ['{"id":1}\0', 'a NUL'],
    ['\0{\0"\0a\0"\0:\x001\0}', 'UTF-16 with no byte order mark'],
  ])('the syntax error in %j is named', (text, cause) => {
    expect(decode(text)).toMatchObject({ cause: 'malformed', reason: expect.stringContaining(cause) });
  });

  test('a body at the size limit is read and one byte more is refused', () => {
    const body = Buffer.alloc(LIMIT + 1, ' ').fill('7', 0, 1);
    expect(decodeJson(body.subarray(0, LIMIT))).toBe(7);
    expect(decodeJson(body)).toMatchObject({ cause: 'oversized', reason: expect.stringContaining(`${LIMIT}`) });
  });

  test('nesting is limited to 256 levels, not counting brackets in strings or side by side', () => {
    const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);
    expect(decode(nested(256))).toBeInstanceOf(Array);
    expect(decode(nested(257))).toMatchObject({ cause: 'oversized' });
    expect(decode('{"a":'.repeat(1_000_000))).toMatchObject({ cause: 'oversized' });
    expect(decode(`["${nested(300)}"${',[]'.repeat(300)}]`)).toHaveLength(301);
  });
});

describe('numbers', () => {
  test.each([
    ['9007199254740991', 9007199254740991],
    ['-9007199254740991', -9007199254740991],
    ['9007199254740992', '9007199254740992'],
    ['-9223372036854775807', '-9223372036854775807'],
    ['9007199254740993.0', '9007199254740993'],
    ['42.000000000000000000', 42],
    ['0.12345678901234567890', 0.12345678901234568],
    ['1e21', 1e21],
    ['9'.repeat(400), '9'.repeat(400)],
  ])('%s', (written, value) => {
    expect(decode(written)).toBe(value);
    expect(decode(`{"a":[true,${written},false],"b":${written}}`)).toEqual({ a: [true, value, false], b: value });
  });

  test('a number that overflows is refused', () => {
    expect(decode('[-1E999]').reason).toMatch(
      /^The body has a number too large for a double at position 1\..*decimals/,
    );
  });

  test.each(['{12345678901234567890:1}', '012345678901234567890', '550e8400-e29b', '{"\\x":1}'])(
    '%s stays bad syntax',
    (text) => {
      expect(decode(text)).toMatchObject({ reason: expect.stringContaining('not valid JSON') });
    },
  );
});

describe('keys', () => {
  test('a key that is repeated with another value is refused at its position', () => {
    expect(decode('{"a":1,"a":2}')).toEqual(malformed('The body repeats a key with another value at position 7.'));
  });

  test.each([
    '{"type":"placed","id":"a","type":"placed"}',
    '{"a":"},","a" : "},"\n}',
    '{"a":1,"a":1.0,"\\u0061":1e0}',
    '[{"a":{"b":[1,{}],"c":"/"},"a":{"c":"\\/", "b":[1,{}],"c":"/"}}]',
  ])('%s repeats a key with an equal value, and is read', (text) => expect(decode(text)).toEqual(JSON.parse(text)));

  test('values that are spelt differently are compared only up to a limit', () => {
    const pad = ' '.repeat(600_000);
    expect(decode(`{"a":[${pad}],"a":[${pad}]}`)).toEqual({ a: [] });
    expect(decode(`{"a":[${pad}],"a":[ ${pad}]}`).reason).toContain('over 1048576 characters');
  });

  test.each([
    '{"a":{"b":[]},"a":2}',
    '[{"a":1,"\\u0061":2}]',
    '{"\\n":1,"\\u000A":2}',
    '{"":1,"":2}',
    '{"a":1,"a":1,"a":"1"}',
    '{"a":[1,2],"a":[1,3]}',
    '{"a":{"b":1,"b":2},"a":{"b":2}}',
    '{"a":9007199254740993,"a":9007199254740992}',
    '{"a":1.000000000000000001,"a":1.000000000000000002}',
    '{"/":1,"\\/":2}',
  ])('%s repeats a key', (text) =>
    expect(decode(text)).toMatchObject({ reason: expect.stringContaining('repeats a key') }),
  );

  test.each(['{"a":{"a":1},"b":[{"a":1},{"a":"a"}]}', '{"a\\\\":"\\"a\\":","a":1}', '{"\\\\n":1,"\\n":2}'])(
    '%s repeats none',
    (text) => expect(decode(text)).toEqual(JSON.parse(text)),
  );

  test('__proto__ is an ordinary key', () => {
    const decoded = decode('{"__proto__":{"admin":true},"id":12345678901234567890}') as object;
    expect(Object.keys(decoded)).toEqual(['__proto__', 'id']);
    expect(Object.getPrototypeOf(decoded)).toBe(Object.prototype);
  });
});

describe('for any input', () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[]:,1e\n é😀') });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(awkward, fc.double({ min: -1e15, max: 1e15, noNaN: true }), fc.boolean(), fc.constant(null)),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(awkward, tie('value'), { maxKeys: 4 }),
    ),
  }));

  test('ordinary JSON reads as JSON.parse reads it, and an integer beside it keeps every digit', () => {
    const property = fc.property(value, fc.nat(2), fc.bigInt(), (json, indent, integer) => {
      const text = JSON.stringify(json, null, indent);
      const exact = Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
      expect(decode(`[${text},${integer},${text}]`)).toEqual([JSON.parse(text), exact, JSON.parse(text)]);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('a repeated key is found whatever lies between', () => {
    const property = fc.property(awkward, value, (key, json) => {
      const name = JSON.stringify(key);
      const [plain, spaced] = [JSON.stringify(json), JSON.stringify(json, null, 1)];
      expect(decode(`{${name}:${plain},${name}:"other"}`)).toBeInstanceOf(Refusal);
      expect(decode(`{${name}:${plain},${name}:${spaced}}`)).toEqual({ [key]: JSON.parse(plain) });
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
  });

  test('nothing throws', () => {
    const body = fc.oneof(
      fc.uint8Array(),
      awkward.map((text) => Buffer.from(text)),
    );
    fc.assert(
      fc.property(body, (bytes) => void expect(decodeJson(bytes)).toBeDefined()),
      { seed: 3, numRuns: 1000 },
    );
  });
});
