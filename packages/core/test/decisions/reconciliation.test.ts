import { expect, test } from 'vitest';
import { decideReconciliation } from '../../src/run/external/reconciliation.ts';

const REPEAT = { next: 'repeat' };
const REVIEW = { next: 'review' };
const again = (decisiveInMs, last) => ({ next: 'look-again', decisiveInMs, last });

const window = { windowMs: 1000, firstWindowMs: 1000 };
const absent = { lookup: 'absent', maxLookups: 3 };

test.each([
  ['no window and no lookup', {}, REVIEW],
  ['no window, however long ago the call was', { sinceFirstMs: 1e9, sinceDeadlineMs: 1e9 }, REVIEW],
  ['a repeat that ends just inside the window', { ...window, sinceFirstMs: 850, elapsedMs: 50 }, REPEAT],
  ['a repeat that would end just outside it', { ...window, sinceFirstMs: 850, elapsedMs: 51 }, REVIEW],
  ['a window, and no attempt left', { ...window, attemptsLeft: false }, REVIEW],
  ['a window that a deploy has lengthened', { windowMs: 9000, firstWindowMs: 1000, sinceFirstMs: 2000 }, REVIEW],
  ['a window that a deploy has shortened', { windowMs: 1000, firstWindowMs: 9000, sinceFirstMs: 2000 }, REVIEW],
  ['a window that a deploy has added', { windowMs: 1000 }, REVIEW],
  ['a window, and a lookup that failed', { ...window, lookup: 'failed', maxLookups: 3 }, REPEAT],
  ['an absence with no absentAfter', { ...absent, sinceDeadlineMs: 1e9 }, again(undefined, false)],
  ['the last absence with no absentAfter', { ...absent, lookups: 2 }, REVIEW],
  ['an absence just before it is decisive', { ...absent, absentAfterMs: 60, sinceDeadlineMs: 59 }, again(1, false)],
  ['the last absence before it is decisive', { ...absent, absentAfterMs: 60, lookups: 2 }, again(60, true)],
  ["an absence before the call's deadline", { ...absent, absentAfterMs: 0, sinceDeadlineMs: -5 }, again(5, false)],
  ['a decisive absence', { ...absent, absentAfterMs: 60, sinceDeadlineMs: 60 }, { next: 'accept-absence' }],
  [
    'an absentAfter that a deploy has shortened',
    { ...absent, absentAfterMs: 0, made: { absentAfterMs: 60 } },
    again(60, false),
  ],
  ['an absentAfter that a deploy has added', { ...absent, absentAfterMs: 0, made: {} }, again(undefined, false)],
  ['a slow lookup that began too early', { ...absent, absentAfterMs: 60, elapsedMs: 500 }, again(60, false)],
  ['an absence inside the window', { ...absent, ...window, absentAfterMs: 60 }, REPEAT],
  ['an absence that asks for a new key', { ...absent, ...window, absentAfterMs: 60, newKey: true }, again(60, false)],
  ['a new key that will never be safe', { ...absent, ...window, newKey: true }, REPEAT],
  ['a failed lookup', { lookup: 'failed', maxLookups: 3, absentAfterMs: 0 }, again(undefined, false)],
  ['the last failed lookup', { lookup: 'failed', maxLookups: 3, lookups: 2, absentAfterMs: 0 }, REVIEW],
])('a call with no result, given %s', (_, given, decision) => {
  const { sinceFirstMs = 0, sinceDeadlineMs = 0, lookups = 0, firstWindowMs, windowMs, absentAfterMs } = given;
  const { elapsedMs = 0, attemptsLeft = true, lookup = 'not-possible', maxLookups = 0, newKey } = given;
  const calls = {
    sinceFirstMs,
    sinceDeadlineMs,
    lookups,
    windowMs: firstWindowMs,
    absentAfterMs: (given.made ?? given).absentAfterMs,
  };
  const provider = { windowMs, absentAfterMs, maxLookups, capMs: 100 };
  expect(decideReconciliation({ calls, elapsedMs, attemptsLeft, lookup, newKey }, provider)).toEqual(decision);
});
