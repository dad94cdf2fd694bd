import { setTimeout as sleep } from 'node:timers/promises';
import type { Effect } from './protocol.ts';
import type { Rig } from './rig.ts';
import type { Observation } from './tally.ts';

const standstillMs = 90_000;

/** Resolves once the broker and custody are empty, or once what they hold has stopped shrinking. */
export async function drain(rig: Rig, signal: AbortSignal): Promise<void> {
  let least = Number.POSITIVE_INFINITY;
  let shrankAt = performance.now();
  while (performance.now() - shrankAt < standstillMs) {
    // A server that has only just started can refuse a question. If it goes on refusing, `observe` says so.
    const left = await workLeft(rig).catch(() => least);
    if (left === 0) return;
    if (left < least) [least, shrankAt] = [left, performance.now()];
    // Counting a large backlog is costly on the Pub/Sub emulator.
    await sleep(Math.min(500 + left, 10_000), undefined, { signal });
  }
}

/** Stop the workers first, so that no stale owner acts afterwards. */
export async function observe(rig: Rig): Promise<Observation> {
  const { database, provider, queue } = rig;
  const open = await database.query<{ key: string }>(`
    select distinct key from quittance.operations o
     where effect_id is null and state <> 'terminal-failure'
       and not exists (select from quittance.custody c where c.operation_id = o.id)`);
  return {
    logs: [await database.query<Effect>('select kind, id from effects order by position'), provider.effects],
    atBroker: (await queue.backlog()) + ((await queue.deadLetters?.()) ?? 0),
    inCustody: await inCustody(rig),
    openOutsideCustody: open.map(({ key }) => key),
  };
}

/** How many rows were committed by an owner other than the first, which shows that the faults met work. */
export function takeovers(rig: Rig): Promise<number> {
  return count(rig, 'effects where fence > 1');
}

/** How many orders have their row. */
export function written(rig: Rig): Promise<number> {
  return count(rig, "effects where kind = 'order'");
}

export function inCustody(rig: Rig): Promise<number> {
  return count(rig, 'quittance.custody');
}

async function count({ database }: Rig, rows: string): Promise<number> {
  const [row] = await database.query<{ count: number }>(`select count(*)::integer from ${rows}`);
  return row?.count ?? 0;
}

/** The broker is asked first, because a message moves from there into custody and never back. */
async function workLeft(rig: Rig): Promise<number> {
  return (await rig.queue.backlog()) + (await inCustody(rig));
}
