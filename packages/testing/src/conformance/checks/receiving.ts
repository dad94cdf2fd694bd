import { deepEqual, equal, ok } from 'node:assert/strict';
import type { Message } from '@quittance/core';
import { type Check, canCarry, check, need } from '../check.ts';
import { ack } from '../consumer.ts';
import { assertIntact, assertSameSet, CARGO, numbered, SAMPLES, text, textOf } from '../messages.ts';
import type { ConformanceAbilities } from '../subject.ts';
import type { Trial } from '../trial.ts';
import { DEADLINE_MS, within } from '../waiting.ts';

async function arrivesIntact(trial: Trial, message: Message): Promise<void> {
  await trial.queue.send([message]);
  assertIntact(await (await trial.open()).takeOne(), message);
}

export const receiving: readonly Check[] = [
  check('the scope label has the declared abilities', [], async (trial) => {
    const { scope } = (await trial.open()).subscription;
    const { ackProves, ordered, canReject, lease, maxReleaseDelayMs } = scope;
    const labelled: ConformanceAbilities = {
      lease: lease.kind,
      ackProves,
      ordered,
      canReject,
      delaysRelease: maxReleaseDelayMs > 0,
    };
    deepEqual(labelled, { ...trial.subject.abilities });
    for (const field of ['broker', 'mode', 'client', 'redeliveredBy'] as const) ok(scope[field], `${field} is empty.`);
  }),

  check('describe needs no subscription and takes no message', [], async (trial) => {
    const { source } = trial.queue;
    const messages = numbered(1);
    await trial.queue.send(messages);
    const { settings, unknown } = await within(trial.patienceMs, 'describe', source.describe());
    ok(source.name && settings && Array.isArray(unknown), 'A source needs a name; its facts, settings and unknown.');
    const delivery = await (await trial.open()).takeOne();
    assertSameSet([delivery], messages);
    equal(delivery.receiveCount ?? 1, 1, 'A first delivery must have a receiveCount of 1, or none.');
  }),

  check('each message arrives once, and no receive exceeds its capacity', [], async (trial) => {
    const messages = numbered(25);
    await trial.queue.send(messages);
    const consumer = await trial.open();
    const first = [await consumer.takeOne(), ...(await consumer.take(2))];
    await consumer.settle(first.map(ack));
    const rest = messages.filter((message) => !first.map(textOf).includes(textOf(message)));
    const arrivals = [...first, ...(await trial.drain(consumer, rest, 7))];
    assertSameSet(arrivals, messages);
    const ids = arrivals.flatMap(({ id }) => id ?? []);
    equal(new Set(ids).size, ids.length, 'Different messages must not share an id.');
  }),

  check('an idle receive ends at its signal, and leaves no later message behind', [], async (trial) => {
    const consumer = await trial.open();
    deepEqual(await within(DEADLINE_MS.settle, 'a receive to heed its signal', consumer.receive(1, trial.quietMs)), []);
    const message = text('later');
    await trial.queue.send([message]);
    assertSameSet([await consumer.takeOne()], [message]);
  }),

  check(
    'a held message is not given to another subscription',
    [need(({ abilities }) => abilities.lease !== 'membership', 'a new member takes messages over')],
    async (trial) => {
      await trial.queue.send(numbered(1));
      await (await trial.open()).takeOne();
      await trial.assertNothingArrives(await trial.open(), 'A held message was delivered twice.');
    },
  ),

  check('text arrives exactly, in the body and in headers', [], (trial) => arrivesIntact(trial, SAMPLES.text)),

  check('characters of four bytes arrive exactly', [], (trial) => arrivesIntact(trial, text('🧾 𠀋'))),

  ...CARGO.map((cargo) =>
    check(`a message with ${cargo} arrives exactly`, [canCarry(cargo)], (trial) =>
      arrivesIntact(trial, SAMPLES[cargo]),
    ),
  ),
];
