import { expect, test } from 'vitest';
import { decide } from '../../src/reserve/decide.ts';

const free = { state: 'received', owner: undefined, waitMs: 0, attempts: 1, crashes: 0, alone: false };
const ours = { state: 'reserved', owner: 'us', waitMs: 500 };
const alive = { state: 'reserved', owner: 'them', waitMs: 500 };
const dead = { state: 'reserved', owner: 'them' };
const receipt = { operation: { tenant: '', workflow: 'orders', key: 'a' }, publication: 'complete' };
const done = { state: 'acknowledged', receipt };
const pending = { ...done, receipt: { ...receipt, publication: 'pending' } };
const discarded = { ...done, receipt: { ...receipt, publication: 'discarded', awaitsPublication: true } };
const failed = { state: 'terminal-failure' };
const inDoubt = { calls: { inDoubt: true } };
const inReview = { calls: { inDoubt: true, inReview: true } };
const deferred = { deferral: { releasesKey: true } };
const stored = { ...done, fingerprint: { hash: 'stored' } };
const behind = { behindCustody: true };

const custody = (cause) => ({ next: 'hand-over', cause });
const isolate = (group) => ({ next: 'isolate', group });
const wait = (cause, forMs) => ({ next: 'wait', cause, forMs });

test.each([
  ['another payload, though the first is done', done, { payload: 'different' }, custody('conflict')],
  ['another payload, though the reservation is ours', ours, { payload: 'different' }, custody('conflict')],
  ['done with a payload that replaced ours', stored, { comparedWith: 'former' }, custody('conflict')],
  ['done with the payload that we compared', stored, { comparedWith: 'stored' }, { next: 'ack', receipt }],
  ['a newer fingerprint', done, { payload: 'newer-version' }, custody('newer-version')],
  ['a retired fingerprint', done, { payload: 'retired-version' }, custody('retired-version')],
  [
    'committed and unpublished',
    { ...done, receipt: { ...receipt, publication: 'pending', awaitsPublication: true } },
    {},
    wait('unpublished', 1000),
  ],
  ['committed without waiting for what we wait for', pending, { awaitsPublication: true }, wait('unpublished', 1000)],
  ['committed, and nobody waits for its publication', pending, {}, { next: 'ack', receipt: pending.receipt }],
  ['committed, with its publication given up', discarded, {}, custody('publication-discarded')],
  ['in doubt, and our handler makes no calls', inDoubt, { makesCalls: false }, custody('other-kind')],
  [
    'unrecorded, and our handler makes no calls',
    { calls: { effectId: 'ch' } },
    { makesCalls: false },
    custody('other-kind'),
  ],
  ['free after calls that had no effect', { calls: { inDoubt: false } }, { makesCalls: false }, { next: 'reserve' }],
  ['committed', done, {}, { next: 'ack', receipt }],
  ['committed, and behind custody', done, behind, { next: 'ack', receipt }],
  ['failed for good', failed, {}, custody('terminal-failure')],
  ['failed for good, and behind custody', failed, behind, custody('terminal-failure')],
  ['reserved by us', ours, {}, { next: 'run' }],
  ['reserved by us, and behind custody', ours, behind, { next: 'run' }],
  ['in review', inReview, behind, custody('review')],
  ['free, and behind custody', {}, behind, custody('follower')],
  ['in doubt, with no lookup due', { ...inDoubt, waitMs: 70 }, {}, custody('reconciling')],
  ['in doubt, while its caller lives', { ...alive, ...inDoubt }, {}, wait('busy', 500)],
  ['in doubt, with a lookup due', inDoubt, {}, { next: 'reserve' }],
  ['owned by a live worker', alive, {}, wait('busy', 500)],
  ['waiting for a retry', { waitMs: 70 }, {}, wait('retry', 70)],
  ['put off', { ...deferred, waitMs: 70 }, {}, { ...wait('deferred', 70), releasesKey: true }],
  ['put off, and due', deferred, {}, { next: 'reserve' }],
  ['put off, and since taken by a live worker', { ...deferred, ...alive }, {}, wait('busy', 500)],
  ['no suspect, while we hold a slot for one', {}, { group: 8 }, { next: 'reserve' }],
  ['left by a worker that died once', { ...dead, attempts: 9 }, {}, { next: 'reserve' }],
  ['left by two dead workers', { ...dead, crashes: 1 }, {}, isolate(8)],
  ['left by two dead workers, while we are in its group', { ...dead, crashes: 1 }, { group: 8 }, { next: 'reserve' }],
  ['left by three dead workers', { ...dead, crashes: 2 }, { group: 8 }, isolate(2)],
  ['left by many dead workers, and never alone', { ...dead, crashes: 9, attempts: 9 }, {}, isolate(1)],
  ['crashed alone with attempts left', { ...dead, alone: true, attempts: 2 }, {}, isolate(1)],
  ['crashed alone on its last attempt', { ...dead, alone: true, attempts: 3 }, {}, { next: 'exhaust' }],
  ['crashed alone, and as often as it has attempts', { ...dead, alone: true, crashes: 2 }, {}, { next: 'exhaust' }],
  ['crashed alone in its last call', { ...dead, ...inDoubt, alone: true, attempts: 3 }, {}, isolate(1)],
  ['crashed alone while looking that up', { ...dead, ...inDoubt, alone: true, attempts: 4 }, {}, { next: 'exhaust' }],
  ['a crash suspect that was interrupted', { crashes: 2 }, {}, isolate(8)],
  ['interrupted while it ran alone', { alone: true }, {}, isolate(1)],
  ['interrupted while it ran alone on its last attempt', { alone: true, attempts: 3 }, {}, isolate(1)],
  ['free', {}, {}, { next: 'reserve' }],
])('an operation that is %s', (_, snapshot, claimant, decision) => {
  const usual = {
    owner: 'us',
    payload: 'same',
    behindCustody: false,
    concurrency: 32,
    maxAttempts: 3,
    makesCalls: true,
  };
  expect(decide({ ...free, ...snapshot }, { ...usual, ...claimant })).toEqual(decision);
});
