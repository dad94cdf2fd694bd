import { conformanceSuite } from 'quittance/testing';
import { describe, expect, test } from 'vitest';
import { byPosition, memorySubject } from '../../packages/testing/test/memory-subject.ts';

const shapes = {
  'its defaults': memorySubject(),
  'small unordered batches': memorySubject({ ordered: false, canReject: false, maxReceive: 3 }),
  'confirmed acks': memorySubject({ ackProves: 'confirmed' }),
  'leases held by the connection': memorySubject({
    lease: { kind: 'connection' },
    ackProves: 'sent',
    maxReleaseDelayMs: 0,
  }),
  'a group that settles by position': memorySubject(
    { lease: { kind: 'membership' }, ackProves: 'confirmed', canReject: false, maxReleaseDelayMs: 0 },
    { subscription: byPosition },
  ),
  'nothing but text declared': { ...memorySubject(), carries: [] },
};

describe.concurrent.for(Object.entries(shapes))('the memory broker with %s', ([, subject]) => {
  for (const { name, run } of conformanceSuite(subject).checks) {
    test(name, async ({ expect }) => expect(await run()).toBeUndefined());
  }
});

test('every check applies to one of these shapes', () => {
  const suites = Object.values(shapes).map(conformanceSuite);
  const run = new Set(suites.flatMap(({ checks }) => checks.map(({ name }) => name)));
  expect(suites[0].leftOut.filter(({ name }) => !run.has(name))).toEqual([]);
});

test('a check that does not apply is listed with its reason', () => {
  const name = 'close ends a waiting receive';
  const { checks, leftOut } = conformanceSuite({ ...shapes['small unordered batches'], quirks: { [name]: 'a quirk' } });
  expect(leftOut).toContainEqual({ name, reason: 'a quirk' });
  expect(leftOut).toContainEqual({ name: expect.stringMatching(/rejected/), reason: 'the broker cannot reject' });
  expect(checks.map((check) => check.name)).not.toContain(name);
});

test.for([{ 'close ends': 'a quirk' }, { 'close ends a waiting receive': '' }])('the quirk %j is refused', (quirks) => {
  expect(() => conformanceSuite({ ...memorySubject(), quirks })).toThrow(/quirks\["close ends/);
});
