// Open work in every state. Each order's id is the name of its set, a colon, and the state that it is left in.
import type { CustodyEntry, Ledger } from 'quittance';
import { expect } from 'vitest';
import type { Release } from './release.ts';
import type { Service } from './service.ts';

export const ANN = { by: 'ann', reason: 'looked into it' };

/** What a set of orders must have done in the end, once each. */
export interface Expected {
  readonly effects: string[];
  readonly charges: string[];
  readonly published: string[];
}

const idsIn = (set: string, states: readonly string[]): string[] => states.map((state) => `${set}:${state}`);

async function custodyOf(ledger: Ledger, set: string): Promise<Record<string, CustodyEntry>> {
  const entries = (await ledger.custody({ limit: 1000 })).filter(({ messageId }) => messageId?.startsWith(`${set}:`));
  return Object.fromEntries(entries.map((entry) => [entry.messageId?.slice(set.length + 1), entry]));
}

async function causesOf(ledger: Ledger, set: string): Promise<Record<string, string>> {
  return Object.fromEntries(Object.entries(await custodyOf(ledger, set)).map(([state, { cause }]) => [state, cause]));
}

async function rowOf(ledger: Ledger, set: string, state: string): Promise<{ custodyId: string }> {
  await expect.poll(() => custodyOf(ledger, set)).toHaveProperty([state]);
  return { custodyId: (await custodyOf(ledger, set))[state]?.custodyId ?? '' };
}

/** Has the running workers leave work in each state that outlasts a worker. `ledger` is of their release. */
export async function leaveWaitingWork(service: Service, ledger: Ledger, set: string): Promise<Expected> {
  const { broker, troubles } = service;
  const id = (state: string): string => `${set}:${state}`;
  service.send('local', id('pruned'));
  service.send('asked', id('first'));
  await Promise.all([broker.drained('local'), broker.drained('asked')]);
  const isPruned = async (): Promise<boolean> => {
    const expire = "update quittance.operations set retained_until = now() - interval '1 day' where key = $1";
    await service.database.query(expire, [id('pruned')]);
    await ledger.prune(ANN);
    return !(await ledger.inspect({ workflow: 'local', key: id('pruned') }));
  };
  await expect.poll(isPruned).toBe(true);

  for (const [queue, state, trouble] of [
    ['local', 'retrying', 'throws'],
    ['local', 'dead-letter', 'fails'],
    ['asked', 'in-doubt', 'reply-lost'],
    ['blind', 'in-review', 'reply-lost'],
    ['blind', 'unrecorded', 'fails'],
    ['published', 'unpublished', 'send-refused'],
    ['published', 'blocked', 'send-blocked'],
  ] as const) {
    troubles.set(id(state), trouble);
    service.send(queue, id(state), { orderingKey: id(state) });
  }
  service.send('local', id('follower'), { orderingKey: id('retrying') });
  service.send('local', id('pruned'));
  broker.send('local', '{', { id: id('malformed') });
  troubles.set(id('separate'), 'reply-lost');
  for (const state of ['conflict', 'separate', 'ran-separately'])
    service.send('asked', id(state), { key: id('first') });
  for (const state of ['separate', 'ran-separately']) {
    await ledger.redrive(await rowOf(ledger, set, state), { ...ANN, separately: true });
  }

  await expect
    .poll(() => causesOf(ledger, set))
    .toEqual({
      retrying: 'retry',
      follower: 'follower',
      'dead-letter': 'terminal-failure',
      malformed: 'malformed',
      pruned: 'retention-gap',
      'in-doubt': 'indeterminate',
      'in-review': 'indeterminate',
      unrecorded: 'unrecorded',
      conflict: 'conflict',
      separate: 'indeterminate',
      unpublished: 'unpublished',
      blocked: 'unpublished',
    });
  const charges = idsIn(set, [
    'first',
    'conflict',
    'separate',
    'ran-separately',
    'in-doubt',
    'in-review',
    'unrecorded',
  ]);
  const published = idsIn(set, ['unpublished', 'blocked']);
  const local = idsIn(set, ['pruned', 'retrying', 'follower', 'dead-letter']);
  return { effects: [...local, ...charges, ...published], charges, published };
}

/** Mends a set's troubles, decides what needs a person through `ledger`, and waits for the running workers. */
export async function finishWaitingWork(service: Service, ledger: Ledger, set: string): Promise<void> {
  const id = (state: string): string => `${set}:${state}`;
  for (const troubled of service.troubles.keys()) if (troubled.startsWith(`${set}:`)) service.mend(troubled);

  await ledger.redrive({ workflow: 'local', key: id('dead-letter') }, ANN);
  await ledger.redrive({ workflow: 'blind', key: id('unrecorded') }, ANN);
  await ledger.resolve({ workflow: 'blind', key: id('in-review') }, { ...ANN, outcome: 'happened', effectId: 'ch-1' });
  await ledger.redrive(await rowOf(ledger, set, 'conflict'), { ...ANN, separately: true });
  for (const state of ['malformed', 'pruned']) await ledger.discard(await rowOf(ledger, set, state), ANN);
  for (const entry of await ledger.outbox({ state: 'blocked' })) {
    if (entry.operation?.key === id('blocked')) await ledger.unblock(entry, { ...ANN, action: 'redrive' });
  }

  const leftAfterWaits = async (): Promise<unknown> => {
    await skipWaits(service, set);
    return causesOf(ledger, set);
  };
  await expect.poll(leftAfterWaits, { interval: 200 }).toEqual({});
}

/** Another copy of a conflicting message that has run separately, with the same decision. It must do nothing. */
export async function repeatSeparateRun(service: Service, ledger: Ledger, set: string): Promise<void> {
  service.send('asked', `${set}:ran-separately`, { key: `${set}:first` });
  await ledger.redrive(await rowOf(ledger, set, 'ran-separately'), { ...ANN, separately: true });
  await expect.poll(() => custodyOf(ledger, set)).not.toHaveProperty(['ran-separately']);
}

/** Stands in for the minutes until a set's retries, lookups and sends are due. */
async function skipWaits({ database }: Service, set: string): Promise<void> {
  const ofSet = 'select id from quittance.operations where starts_with(key, $1)';
  for (const update of [
    `update quittance.operations set retry_at = now() where retry_at > now() and id in (${ofSet})`,
    `update quittance.outbox set due_at = now() where due_at > now() and operation_id in (${ofSet})`,
    'update quittance.custody set due_at = now() where due_at > now() and starts_with(message_id, $1)',
  ]) {
    await database.query(update, [`${set}:`]);
  }
}

/**
 * Kills a worker of `release` in a handler, in a call and in a handoff, which it stored without encryption. No running
 * worker may read those queues.
 */
export async function leaveDeadWorkersWork(service: Service, release: Release, set: string): Promise<Expected> {
  const queues = ['crashing', 'calling', 'handoff'] as const;
  const ids = idsIn(set, queues);
  const worker = await service.start(release, { queues, encrypts: false, relay: false });
  for (const queue of queues) {
    service.troubles.set(`${set}:${queue}`, 'hangs');
    service.send(queue, `${set}:${queue}`);
  }
  await expect.poll(() => [...service.hung]).toEqual(expect.arrayContaining(ids));
  await service.broker.drained('handoff');
  await worker.crash();
  for (const id of ids) service.troubles.delete(id);
  return { effects: ids, charges: [`${set}:calling`], published: [] };
}
