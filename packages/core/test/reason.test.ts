import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { deliveryInfo } from '../src/decode/delivery-info.ts';
import { valuesOf } from '../src/privacy/message-values.ts';
import { safeReason } from '../src/privacy/reason.ts';
import { storable } from '../src/privacy/text.ts';

describe('storable text', () => {
  test('is one line with nothing that Postgres refuses or a terminal obeys', () => {
    expect(storable('a\r\n\tb\0\u001b[2J\u009b\u202e\ud800 é😀')).toBe('a b��[2J��� é😀');
  });

  test('is cut at its bound, never through a character', () => {
    expect(storable('x'.repeat(500))).toBe('x'.repeat(500));
    expect(storable('x'.repeat(501))).toBe(`${'x'.repeat(499)}…`);
    expect(storable('ab😀cd', 4)).toBe('ab…');
  });

  test('survives UTF-8 whatever it was made from', () => {
    const text = fc.string({ unit: fc.constantFrom('a', '\0', '\n', '\ud83d', '\ude00') });
    const property = fc.property(text, fc.integer({ min: 1, max: 10 }), (given, bound) => {
      const stored = storable(given, bound);
      expect(Buffer.from(stored).toString()).toBe(stored);
      expect(stored).not.toMatch(/\p{Cc}/u);
      expect(stored.length).toBeLessThanOrEqual(bound);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('a reason', () => {
  const decoded = {
    id: 'order-123456',
    kind: 'type',
    lines: [{ count: 7, card: 4111111111111111, note: 'say "hi"' }],
    contacts: { 'ann@example.com': 'Annabel Featherstonehaugh of Wells' },
  };
  const delivery = deliveryInfo({
    body: null,
    headers: [
      ['auth', 'first-9'],
      ['auth', Buffer.from('token-99')],
    ],
  });

  test.each([
    ['invalid input syntax for type integer: "type"', 'invalid input syntax for type integer: "[redacted]"'],
    ["line 7: received '7'", "line 7: received '[redacted]'"],
    ['Key (count)=(7) already exists', 'Key (count)=([redacted]) already exists'],
    ['4111111111111111 declined (4111111111111111)', '[redacted] declined ([redacted])'],
    ['received "say \\"hi\\""', 'received "[redacted]"'],
    ['row (Annabel Featherstonehaugh of...)', 'row ([redacted]...)'],
    ['contacts.ann@example.com: too long', 'contacts.[redacted]: too long'],
    ['refused first-9 and token-99', 'refused [redacted] and [redacted]'],
    ['column "count" of order-123456', 'column "count" of order-123456'],
  ])('%s', (text, safe) => {
    expect(safeReason(text, { values: [valuesOf(decoded, delivery)], key: 'order-123456' })).toBe(safe);
  });

  test('loses both of two values that overlap', () => {
    expect(safeReason('got abc123xyz789.', { decoded: ['abc123', '123xyz789'] })).toBe('got [redacted].');
  });

  test.each([
    ['postgres://app:p@s/s@db:5432/shop is down', 'postgres://[redacted]@db:5432/shop is down'],
    ['https://ghp-token@host/a', 'https://[redacted]@host/a'],
    [
      'GET https://host/a?page=2&api_key=abc&Signature=d',
      'GET https://host/a?page=2&api_key=[redacted]&Signature=[redacted]',
    ],
    ['https://host/a by ann@host', 'https://host/a by ann@host'],
  ])('loses the credentials of %s', (text, safe) => {
    expect(safeReason(text, {})).toBe(safe);
  });

  test("passes through the user's redact, and is made storable after it", () => {
    expect(safeReason('bad "type"', { decoded, redact: (reason) => `${reason}\0` })).toBe('bad "[redacted]"�');
  });

  test.each([[(reason: string) => JSON.parse(reason)], [() => undefined]])('is withheld if redact fails', (redact) => {
    expect(safeReason('secret', { redact })).toMatch(/^The reason is withheld: redacting it failed/);
  });

  test('shows no part of a huge value, or of one at the edge of what is read', () => {
    const huge = 'x'.repeat(5_000_000);
    expect(safeReason(`bad "${huge}"`, { decoded: huge })).toBe('bad "[redacted]…');
    const long = 'x'.repeat(2040);
    expect(safeReason(`${long} 4111111111111111`, { decoded: [long, decoded] })).toBe('[redacted] [redacted]…');
  });

  test('is withheld if the message has more values than can be checked', () => {
    expect(safeReason('bad', { decoded: [...Array(200_000).keys()] })).toMatch(/^The reason is withheld/);
  });

  test('is kept for a payload that a schema has made circular', () => {
    const order: Record<string, unknown> = { card: 'card-4111' };
    order.lines = [{ order }];
    expect(safeReason('bad card-4111', { decoded: order })).toBe('bad [redacted]');
  });
});
