import { expect, test } from 'vitest';
import { checkBinding, checkObstacles, unservedTerms } from '../../src/custody/binding.ts';

/** `charge/acme` is that workflow's operation for the tenant acme. */
function identityOf(name, key = 'a') {
  const [workflow, tenant = ''] = name.split('/');
  return { workflow, tenant, key };
}

const open = (name) => ({ operationId: name, identity: identityOf(name), finished: false, isLastCall: false });
const done = (name) => ({ ...open(name), finished: true });
const called = (name) => ({ ...done(name), isLastCall: true });
const ended = (name) => ({ ...done(name), endsList: true });
const apart = { ...open('charge'), identity: identityOf('charge', 'a#0123456789abcdef') };

test.each([
  ['nothing has changed', [done('note'), open('charge')], ['note', 'charge'], undefined],
  ['the open step has a tenant now', [open('charge')], ['charge/acme'], 'charge'],
  ['the open step is renamed', [open('charge')], ['pay'], 'charge'],
  ['the open step is removed', [done('note'), open('charge')], ['note'], 'charge'],
  ['a finished step is removed', [done('note'), open('charge')], ['charge'], undefined],
  ['a finished step is renamed', [done('note'), open('charge')], ['log', 'charge'], 'note'],
  ['a finished step has a tenant, and comes later', [done('note'), open('charge')], ['charge', 'note/acme'], 'note'],
  ['a step is added before', [done('note'), open('charge')], ['log', 'note', 'charge'], undefined],
  ['one is removed, and one added after the open step', [done('note'), open('charge')], ['charge', 'ship'], undefined],
  ['all is finished, and renamed', [done('note')], ['log'], 'note'],
  ['a finished call is removed, and the rest is done', [done('note'), called('charge')], ['note'], undefined],
  ['another worker has made the call under another name', [open('charge'), called('pay')], ['charge'], 'pay'],
  ['that is so, after a finished step', [done('note'), open('charge'), called('pay')], ['note', 'charge'], 'pay'],
  [
    'one finished step is removed, and one has a tenant',
    [done('log'), done('note'), open('charge')],
    ['charge', 'note/acme'],
    'log',
  ],
  ['a step has ended the list', [done('note'), ended('check')], ['note', 'check', 'ship'], undefined],
  [
    'a step is added before the one that ended the list',
    [done('note'), ended('check')],
    ['note', 'ship', 'check'],
    'check',
  ],
  ['an open step comes before the one that ended the list', [open('ship'), ended('check')], ['ship', 'check'], 'check'],
  ['the step that ended the list is removed', [done('note'), ended('check')], ['note', 'ship'], 'check'],
  [
    'the step that ended the list is removed, and no other is left',
    [done('note'), ended('check')],
    ['note'],
    undefined,
  ],
  [
    'an open step comes before the one that ended the list, and a finished one is removed',
    [done('log'), open('ship'), ended('check')],
    ['ship', 'check'],
    'check',
  ],
  ['it has run separately', [apart], ['charge'], undefined],
])('a bound message, where %s', (_, bound, steps, missed) => {
  const readings = steps.map((name) => ({ workflow: identityOf(name).workflow, identity: identityOf(name) }));
  expect(checkBinding(bound, readings)?.operationId).toBe(missed);
});

test.each([
  ['a new step is ahead of it', [open('charge')], ['log', 'charge!'], 'charge'],
  ['it is at a new step, after another', [open('charge')], ['log', 'check!', 'charge'], 'charge'],
  ['only a finished step is ahead of it', [done('note'), open('charge')], ['note', 'charge!', 'log'], undefined],
  ['an earlier one keeps the new step from running', [open('charge')], ['check!', 'log', 'charge!'], undefined],
  ['it comes after the open step', [done('note'), open('charge')], ['log', 'charge', 'note!'], undefined],
])('an obstacle, marked !, where %s', (_, bound, steps, held) => {
  const readings = steps.map((step) => {
    const workflow = step.replace('!', '');
    return { workflow, identity: identityOf(workflow), obstacle: step === workflow ? undefined : 'it cannot' };
  });
  expect(checkObstacles(bound, readings)?.operation.operationId).toBe(held);
});

test('a step that refuses the message is left to say why', () => {
  expect(checkBinding([open('charge')], [{ workflow: 'charge', identity: undefined }])).toBeUndefined();
});

test('a step that refuses the message does not stand in for one of another name', () => {
  expect(checkBinding([open('charge')], [{ workflow: 'pay', identity: undefined }])?.operationId).toBe('charge');
});

test.each([
  [3_599_999, 30_000],
  [3_600_000, undefined],
])('a message that no code has served for %d ms holds its followers, and is due again in %s', (waitedMs, dueInMs) => {
  const terms = unservedTerms({ waitedMs: () => waitedMs }, open('charge'), 'it has no handler');
  expect(terms).toMatchObject({ cause: 'unrouted', operationId: 'charge', holdsFollowers: true, dueInMs });
});
