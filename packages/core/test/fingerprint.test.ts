import { describe, expect, test } from 'vitest';
import { decodeJson } from '../src/decode/json/read.ts';
import { type FingerprintOptions, resolveFingerprint } from '../src/handler/fingerprint-options.ts';
import { fingerprintOf, shortHash } from '../src/identify/fingerprint.ts';

function hashOf(body: string, options: FingerprintOptions = {}, version = 1) {
  return fingerprintOf(resolveFingerprint(options).policy, decodeJson(Buffer.from(body)), version)?.hash;
}

// Ledgers hold these hashes. If one changes, every redelivery after an upgrade becomes a conflict: mend the code, never
// the hash. Each is what sha256sum gives for the canonical text.
describe('golden fingerprints', () => {
  test.each([
    ['null', '74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b'],
    ['{"total":12.50,"id":"A-1"}', '8c6ca3ee2b8860420daa30d47b18477e8cdd46afbe4b7335fe45e67e634d8108'],
    [
      '{"id":9007199254740993,"n":[1E2,-0,true],"név":"\\ud83d\\ude00\\n"}',
      '027668961696efe8f24812e7c2e46c31beba5e9476fc0a9fc2a0e5da3309107b',
    ],
  ])('%s', (body, hash) => {
    expect(hashOf(body)).toBe(hash);
  });

  test('picked fields, of which one is absent and one only inherited', () => {
    expect(hashOf('{"sentAt":1,"total":12.5,"id":"A-1"}', { pick: ['total', 'id', 'note', 'toString'] })).toBe(
      '8c6ca3ee2b8860420daa30d47b18477e8cdd46afbe4b7335fe45e67e634d8108',
    );
  });

  test('a short hash', () => {
    expect(shortHash({ total: 12.5, id: 'A-1' })).toBe('8c6ca3ee2b886042');
  });
});

describe('fingerprints', () => {
  test('how a payload is written makes no difference', () => {
    expect(hashOf('\ufeff{ "total": 1.0e1,\r\n "id": "\\u0041" }\n')).toBe(hashOf('{"id":"A","total":10}'));
  });

  test.each([
    ['{"id":9007199254740992}', '{"id":9007199254740993}'],
    ['{"id":1}', '{"id":"1"}'],
    ['{"note":null}', '{}'],
    ['[1,2]', '[2,1]'],
  ])('%s differs from %s', (one, other) => {
    expect(hashOf(one)).not.toBe(hashOf(other));
  });

  test('each known version keeps its own pick, and an unknown one gives nothing', () => {
    const options = { version: 2, pick: ['id'], previous: [{ version: 1 }] };
    const body = '{"id":1,"sentAt":2}';
    expect(hashOf(body, options, 1)).toBe(hashOf(body));
    expect(hashOf(body, options, 2)).toBe(hashOf('{"id":1}'));
    expect(hashOf(body, options, 3)).toBeUndefined();
  });

  test('an earlier pick that cannot read the payload throws, unlike an unknown version', () => {
    expect(() => hashOf('[]', { version: 2, previous: [{ version: 1, pick: ['id'] }] }, 1)).toThrow(
      'fingerprint.previous[0].pick names fields, but the payload is a list.',
    );
  });
});
