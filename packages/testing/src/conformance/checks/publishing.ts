import { deepEqual, equal, ok } from 'node:assert/strict';
import { ID_HEADER, type Message, type PublishResult } from '@quittance/core';
import { type Check, canCarry, check, need, order, publisher } from '../check.ts';
import {
  assertIntact,
  assertSameOrderPerKey,
  assertSameSet,
  CARGO,
  headerValues,
  keyed,
  numbered,
  SAMPLES,
  text,
} from '../messages.ts';
import type { Trial } from '../trial.ts';

const sizeLimit = need(({ oversizeBytes }) => oversizeBytes !== undefined, 'the broker has no size limit');

function assertConfirmed(results: ReadonlyArray<PublishResult | undefined>): void {
  for (const result of results) equal(result?.status, 'confirmed', `A sound message got ${JSON.stringify(result)}.`);
}

function oversize({ subject }: Trial, orderingKey?: string): Message {
  return { body: Buffer.alloc(subject.oversizeBytes ?? 0, 'x'), headers: [], orderingKey };
}

async function goesIntact(trial: Trial, message: Message): Promise<void> {
  assertConfirmed(await trial.publish([message]));
  assertIntact(await (await trial.open()).takeOne(), message);
}

export const publishing: readonly Check[] = [
  check('every published message is confirmed and arrives once', [publisher], async (trial) => {
    const messages = numbered(25);
    deepEqual(await trial.publish([]), []);
    assertConfirmed(await trial.publish(messages));
    assertSameSet(await trial.drain(await trial.open(), messages), messages);
  }),

  check('a published message carries its id in a header, unless it has one already', [publisher], async (trial) => {
    const carrying: Message = { ...text('carrying'), headers: [[ID_HEADER, 'original']] };
    const messages = [
      { ...text('plain'), id: 'one' },
      { ...carrying, id: 'two' },
    ];
    assertConfirmed(await trial.publish(messages));
    const arrivals = await trial.drain(await trial.open(), messages);
    deepEqual(arrivals.flatMap((each) => headerValues(each, ID_HEADER).map(String)).sort(), ['one', 'original']);
  }),

  check('published text arrives exactly', [publisher], (trial) => goesIntact(trial, SAMPLES.text)),

  ...CARGO.flatMap((cargo) => [
    check(`a published message with ${cargo} arrives exactly`, [publisher, canCarry(cargo)], (trial) =>
      goesIntact(trial, SAMPLES[cargo]),
    ),
    check(
      `a message with ${cargo}, which the broker cannot carry, is refused for good or delivered`,
      [publisher, need(({ carries }) => !carries.includes(cargo), `the broker carries ${cargo}`)],
      async (trial) => {
        const [before, after] = [text('before'), text('after')];
        const [first, result, last] = await trial.publish([before, SAMPLES[cargo], after]);
        assertConfirmed([first, last]);
        const delivered = result?.status === 'confirmed';
        ok(delivered || (result?.status === 'refused' && result.permanent), `It got ${JSON.stringify(result)}.`);
        equal((await trial.drain(await trial.open(), [before, after])).length, delivered ? 3 : 2);
      },
    ),
  ]),

  check('published messages keep the order of each key', [publisher, order], async (trial) => {
    const messages = keyed(24);
    assertConfirmed(await trial.publish(messages));
    assertSameOrderPerKey(await trial.drain(await trial.open(), messages), messages);
  }),

  check('an oversize message is refused for good, and its neighbours go', [publisher, sizeLimit], async (trial) => {
    const [before, after] = [text('before'), text('after')];
    const [first, result, last] = await trial.publish([before, oversize(trial), after]);
    ok(result?.status === 'refused' && result.permanent, `The oversize message got ${JSON.stringify(result)}.`);
    assertConfirmed([first, last]);
    assertSameSet(await trial.drain(await trial.open(), [before, after]), [before, after]);
  }),

  check('no message overtakes a refused one of its key', [publisher, sizeLimit, order], async (trial) => {
    const [head, other] = [text('head', 'a'), text('other', 'b')];
    const [first, , follower, last] = await trial.publish([head, oversize(trial, 'a'), text('follower', 'a'), other]);
    assertConfirmed([first, last]);
    ok(follower?.status === 'refused' && !follower.permanent, `The follower got ${JSON.stringify(follower)}.`);
    assertSameSet(await trial.drain(await trial.open(), [head, other]), [head, other]);
  }),

  check('a publisher can be closed twice, and used again', [publisher], async (trial) => {
    const [before, after] = [text('before'), text('after')];
    assertConfirmed(await trial.publish([before]));
    await trial.queue.publisher?.close();
    await trial.queue.publisher?.close();
    assertConfirmed(await trial.publish([after]));
    assertSameSet(await trial.drain(await trial.open(), [before, after]), [before, after]);
  }),
];
