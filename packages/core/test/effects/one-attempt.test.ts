import { absent, confirmed, notApplied, pending, retryLater } from 'quittance';
import { expect, test } from 'vitest';
import { QuittanceError } from '../../src/errors.ts';
import { keyAfter } from '../../src/run/external/provider-key.ts';
import { oneAttempt } from './scripted-attempt.ts';

const KEY = 'first';
const [SECOND, THIRD] = [keyAfter(KEY), keyAfter(keyAfter(KEY))];
const DOWN = new Error('down');
const CAPPED = new QuittanceError('LEASE_CAP', 'It took too long.');
const CHARGED = { effect: { id: 'ch_1' } };

const settled = { inDoubt: false, providerKey: KEY };
const doubt = { ...settled, inDoubt: true, sinceFirstMs: 0, sinceDeadlineMs: 0, lookups: 0 };
const accepted = { ...doubt, pending: { id: 'ch_1', leftMs: 60_000 } };

/** A lost call whose provider remembers its key for `leftMs` longer than a repeat could take. */
const inWindow = (leftMs = 60_000) => ({
  calls: { ...doubt, windowMs: 600_000, sinceFirstMs: 540_000 - leftMs },
  options: { idempotencyWindow: '10m' },
});
/** A lost call whose absence is proof `inMs` from now. */
const decisive = (inMs, calls = {}, options = {}) => ({
  calls: { ...doubt, absentAfterMs: 60_000, sinceDeadlineMs: 60_000 - inMs, ...calls },
  options: { absentAfter: '1m', ...options },
  found: [absent()],
});
const presumed = (inMs, options = {}) => decisive(inMs, { onlyPresumed: true }, options);

function cutOff(attempt) {
  attempt.lease.end(CAPPED);
}

test.each([
  [
    'finds the effect',
    { found: [confirmed('ch_1')] },
    { ended: CHARGED, stored: [{ result: 'confirmed', from: 'lookup' }], dependency: undefined },
  ],
  [
    'finds it pending',
    { ...inWindow(), found: [pending('ch_1', { within: '1h' })] },
    { ended: { kind: 'pending' }, stored: [{ result: 'pending', from: 'lookup' }] },
  ],
  [
    'finds a final refusal',
    { found: [notApplied('no', { retry: false })] },
    { ended: { kind: 'inconclusive', delayMs: 0 }, stored: [{ result: 'not-applied', final: true }] },
  ],
  [
    "finds a refusal that may be an earlier call's",
    { found: [notApplied('busy')] },
    { ended: { kind: 'inconclusive', delayMs: 1_000 }, stored: [] },
  ],
  [
    'finds the refusal of a pending call',
    { calls: accepted, found: [notApplied('busy')] },
    { stored: [{ result: 'not-applied', final: false }] },
  ],
  [
    'finds nothing of a pending call',
    { ...decisive(0, accepted) },
    { ended: { kind: 'pending', reason: expect.stringMatching(/later\.$/) }, stored: [] },
  ],
  [
    'fails for a pending call',
    { calls: accepted, found: [DOWN] },
    { ended: { kind: 'pending', reason: expect.stringContaining('down') }, delays: [DOWN] },
  ],
  [
    'gives no answer',
    { ...decisive(0), found: [undefined] },
    { ended: { kind: 'inconclusive', reason: expect.stringContaining('neither') }, stored: [] },
  ],
  [
    'gives an answer that is not its to give',
    { calls: accepted, found: [retryLater('1s')] },
    { ended: { reason: expect.stringContaining('neither') }, stored: [] },
  ],
  [
    'fails',
    { ...decisive(0, { lookups: 2 }), found: [DOWN] },
    {
      ended: { kind: 'inconclusive', reason: 'The lookup failed: down', delayMs: 3_000 },
      delays: [DOWN],
      stored: [],
      dependency: 'down',
    },
  ],
  [
    'finds nothing just before that is proof',
    decisive(400),
    {
      ended: { kind: 'inconclusive', reason: expect.stringContaining('found nothing'), delayMs: 400 },
      asked: [KEY],
      stored: [],
    },
  ],
  ['finds nothing long before that is proof', decisive(9_000), { ended: { delayMs: 1_000 }, delays: [absent()] }],
  [
    'is the last, and finds nothing before that is proof',
    decisive(9_000, { lookups: 9 }),
    { ended: { delayMs: 9_000 } },
  ],
  [
    'proves absence with no attempt left',
    { ...decisive(0), mayCall: false },
    { ended: { kind: 'terminal', cause: 'error' }, stored: [{ result: 'not-applied', from: 'lookup' }] },
  ],
  [
    'takes the last of the window',
    { ...inWindow(999), found: [absent()] },
    { ended: { kind: 'inconclusive' }, intents: [] },
  ],
  [
    'does not exist',
    { snapshot: { reason: 'timeout' } },
    { ended: { kind: 'review', reason: 'timeout' }, dependency: undefined },
  ],
])('no call is made after a lookup that %s', async (_, given, expected) => {
  expect(await oneAttempt({ calls: doubt, ...given })).toMatchObject({ ...expected, sent: [] });
});

test.each([
  ['with lookups left', { lookups: 8 }, { kind: 'inconclusive', delayMs: 9_000 }],
  ['as the last', { lookups: 9 }, { kind: 'review' }],
  ['of a pending call', { ...accepted, lookups: 9 }, { kind: 'pending', reason: expect.stringContaining('too long') }],
])('a lookup that the cap cuts off %s settles nothing', async (_, calls, ended) => {
  const given = presumed(0);
  const run = await oneAttempt({ ...given, calls: { ...given.calls, ...calls }, meanwhile: cutOff });
  expect(run).toMatchObject({ ended, asked: [KEY], sent: [], stored: [] });
});

test.each([
  ['inside the window', inWindow(1_000), KEY],
  ['inside the window, after a lookup', { ...inWindow(2_000), found: [absent()] }, KEY],
  ['after a proven absence', decisive(0), KEY],
  ['after a proven absence that asks for a new key', { ...decisive(0), found: [absent({ newKey: true })] }, SECOND],
  ['after a proven absence, where an earlier answer asked for one', decisive(0, { newKey: true }), SECOND],
  ['after a presumed call, which used no key up', { ...presumed(0), found: [absent({ newKey: true })] }, KEY],
  ['after a refusal whose wait is over', { calls: { ...settled, refusal: { waitMs: 0 } } }, KEY],
  ['after a refusal that asked for a new key', { calls: { ...settled, newKey: true } }, SECOND],
])('one more call is made %s', async (_, given, key) => {
  const intents = [{ providerKey: key, isNewKey: key !== KEY, deadlineMs: 60_000 }];
  expect(await oneAttempt(given)).toMatchObject({ ended: CHARGED, sent: [key], intents });
});

test.each([
  ['none while another lookup is to come', presumed(9_000), [KEY], { kind: 'inconclusive' }],
  ['none if the first has the effect', { ...presumed(0), found: [confirmed('ch_1')] }, [KEY], CHARGED],
  [
    'none if the last lookup has the effect',
    { ...decisive(0, { onlyPresumed: true, lookups: 9 }), found: [confirmed('ch_1'), DOWN] },
    [KEY],
    CHARGED,
  ],
  ['none for a call that is on record', { ...decisive(0), mayCall: false }, [KEY], { kind: 'terminal' }],
  ['one for each attempt', { ...presumed(0), mayCall: false }, [KEY, SECOND, THIRD], { kind: 'terminal' }],
  [
    'up to the one with the effect',
    { ...presumed(0), found: [absent(), absent(), confirmed('ch_1')] },
    [KEY, SECOND, THIRD],
    CHARGED,
  ],
  ['up to one that fails', { ...presumed(0), found: [absent(), DOWN] }, [KEY, SECOND], { kind: 'inconclusive' }],
])('of the later keys that a lost call may have had, a lookup asks for %s', async (_, given, asked, ended) => {
  expect(await oneAttempt(given)).toMatchObject({ asked, ended, sent: [] });
});

test.each([
  ['the window closes', inWindow(999), { kind: 'interrupted' }],
  ['the lease runs out', { options: { lease: { duration: '1s' } } }, { kind: 'interrupted' }],
  [
    'the ledger refuses it',
    { intended: 'fenced' },
    { kind: 'interrupted', reason: expect.stringContaining('had passed') },
  ],
  [
    'the ledger presumes an earlier call',
    { intended: 'presumed' },
    { kind: 'interrupted', reason: expect.stringContaining('lost commits'), blameless: true },
  ],
  [
    'other code makes the call',
    { intended: 'called-elsewhere' },
    { kind: 'interrupted', reason: expect.stringContaining('other code') },
  ],
])('an intent is withdrawn if, as it commits, %s', async (_, given, ended) => {
  expect(await oneAttempt(given)).toMatchObject({
    ended,
    sent: [],
    stored: [{ result: 'not-applied', from: 'attempt' }],
  });
});

test.each([
  ['it is being rebuilt', { snapshot: { rebuild: {} } }, { kind: 'terminal', cause: 'error' }],
  ['its effect is known', { calls: { ...settled, effectId: 'ch_1' } }, CHARGED],
  [
    'it was refused for good',
    { calls: { ...settled, refusal: { final: true, reason: 'no' } } },
    { kind: 'terminal', reason: 'no', cause: 'refusal' },
  ],
  [
    'its last attempt was refused',
    { calls: { ...settled, refusal: { reason: 'busy' } }, mayCall: false },
    { kind: 'terminal', reason: 'busy', cause: 'refusal' },
  ],
  [
    'its attempts are spent',
    { calls: settled, mayCall: false },
    { kind: 'terminal', reason: expect.stringContaining('spent'), cause: 'error' },
  ],
  [
    'a refusal asked for a wait',
    { calls: { ...settled, refusal: { waitMs: 500 } } },
    { kind: 'deferred', delayMs: 500 },
  ],
  [
    'the last release would not know its new key',
    { calls: { ...settled, newKey: true }, awaitsFinalize: 'Not yet.' },
    { kind: 'terminal', reason: 'Not yet.' },
  ],
])('an operation makes no call when %s', async (_, given, ended) => {
  expect(await oneAttempt(given)).toMatchObject({ ended, intents: [], sent: [] });
});

const BUSY = notApplied('busy');
const last = { snapshot: { attempts: 3 } };

test.each([
  [
    'a refusal',
    { answer: BUSY },
    { ended: { kind: 'failed', delayMs: 1_000 }, stored: [{ result: 'not-applied' }], dependency: 'down' },
  ],
  [
    'a refusal that names a wait',
    { answer: notApplied('429', { retryAfter: '20s' }) },
    { ended: { kind: 'deferred', delayMs: 20_000 } },
  ],
  ['a refusal in a known outage', { ...last, answer: BUSY, tripped: true }, { ended: { kind: 'interrupted' } }],
  [
    'a final refusal, even in an outage',
    { answer: notApplied('no', { retry: false, retryAfter: '20s' }), tripped: true },
    { ended: { kind: 'terminal', cause: 'refusal' } },
  ],
  ['a refusal of the last attempt', { ...last, answer: BUSY, found: [absent()] }, { ended: { kind: 'terminal' } }],
  ['a refusal of the last repeat', { ...last, ...inWindow(), answer: BUSY }, { ended: { kind: 'review' } }],
  [
    'a refusal of the last repeat, with a lookup',
    { ...last, ...inWindow(), answer: BUSY, found: [absent()] },
    { ended: { kind: 'failed' } },
  ],
  [
    'retryLater',
    { answer: retryLater('5s') },
    { ended: { kind: 'deferred', delayMs: 5_000 }, stored: [{ result: 'not-applied' }] },
  ],
  [
    'pending',
    { answer: pending('ch_1', { within: '1h' }) },
    { ended: { kind: 'pending' }, stored: [{ result: 'pending' }] },
  ],
  [
    'no answer',
    { answer: null },
    { ended: { kind: 'review', reason: expect.stringContaining('neither') }, stored: [] },
  ],
  ['a throw', { answer: DOWN }, { ended: { kind: 'review' }, stored: [] }],
  ['a throw, with a window', { answer: DOWN, options: inWindow().options }, { ended: { kind: 'failed' }, stored: [] }],
  ['a throw, with a lookup', { answer: DOWN, found: [absent()] }, { ended: { kind: 'failed' }, stored: [] }],
])('what follows a call that ends in %s', async (_, given, expected) => {
  expect(await oneAttempt(given)).toMatchObject(expected);
});

const [EARLY, LATE] = [new Date(1), new Date(2)];

test.each([
  ['a first delivery', { inFlight: { isFirst: true } }, { neverCalled: true, hadOtherKey: false }],
  [
    'a first delivery that has called',
    { inFlight: { isFirst: true, hasCalledIn: () => true } },
    { neverCalled: false },
  ],
  ['a redelivery', { inFlight: { isFirst: false } }, { neverCalled: false }],
  [
    'a custody row',
    { inFlight: { row: { storedAt: LATE }, info: { occurredAt: EARLY } } },
    { storedAt: LATE, occurredAt: EARLY },
  ],
  ['a later fingerprint', { operation: { fingerprint: { version: 2 } } }, { hadOtherKey: true }],
  ['a renamed workflow', { operation: { formerNames: ['pay'] } }, { hadOtherKey: true }],
])('the intent of %s says what the ledger needs to judge a lost call', async (_, given, intent) => {
  expect((await oneAttempt(given)).intents).toMatchObject([intent]);
});

test('the lookup and the call are given the payload', async () => {
  const payloads = [];
  await oneAttempt({ ...decisive(0), meanwhile: (_, order) => payloads.push(order) });
  expect(payloads).toEqual([{ id: 'a' }, { id: 'a' }]);
});

test('a lookup that answers counts as progress, so the call after it has the whole of stallAfter', async () => {
  const given = inWindow();
  const options = { ...given.options, lease: { cap: '1m', stallAfter: '1500ms' } };
  expect(await oneAttempt({ ...given, options, found: [absent()] })).toMatchObject({ ended: CHARGED, sent: [KEY] });
});
