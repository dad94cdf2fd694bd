import { setTimeout as sleep } from 'node:timers/promises';
import type { CustodyEntry, Ledger } from 'quittance';
import type { DemoQueue } from './broker.ts';

export const GIVE_UP_AFTER_MS = 60_000;
const POLL_MS = 100;
const SOON_MS = 60_000;

export interface Work {
  readonly orders: DemoQueue;
  readonly ledger: Ledger;
  orderOf(messageId: string | undefined): string | undefined;
}

/** Waits until no worker has anything to do. If the work stalls it gives up. */
export async function untilDone(work: Work, signal: AbortSignal): Promise<void> {
  let last = { left: -1, since: 0 };
  while (!signal.aborted) {
    const left = await workLeft(work);
    if (left !== last.left) last = { left, since: performance.now() };
    if (left === 0 || performance.now() - last.since > GIVE_UP_AFTER_MS) return;
    await sleep(POLL_MS);
  }
}

/** Work moves from the broker to custody to the outbox, so a count in that order misses none. */
async function workLeft({ orders, ledger, orderOf }: Work): Promise<number> {
  const backlog = await orders.backlog();
  if (backlog > 0) return backlog;
  const custody = await allCustody(ledger);
  // The later messages of an order wait behind its charge, for as long as that waits for a person.
  const waiting = new Set(custody.filter(awaitsDecision).map(({ messageId }) => orderOf(messageId)));
  const due = custody.filter(({ dueAt, messageId }) => dueAt !== undefined && !waiting.has(orderOf(messageId)));
  return due.length || (await ledger.outbox({ state: 'pending' })).length;
}

/** Waits until all that is left waits for a person, or for a long time. */
export async function untilQuiet(orders: DemoQueue, ledger: Ledger): Promise<void> {
  const isBusy = ({ cause, dueAt }: CustodyEntry): boolean =>
    cause !== 'follower' && dueAt !== undefined && dueAt.getTime() < Date.now() + SOON_MS;
  const giveUpAt = performance.now() + GIVE_UP_AFTER_MS;
  while ((await orders.backlog()) > 0 || (await allCustody(ledger)).some(isBusy) || (await isRelaying(ledger))) {
    if (performance.now() > giveUpAt) return;
    await sleep(POLL_MS);
  }
}

async function isRelaying(ledger: Ledger): Promise<boolean> {
  return (await ledger.outbox({ state: 'pending', limit: 1 })).length > 0;
}

/** Whether its outcome is unknown, and workers have done what they can. */
export function awaitsDecision({ cause, dueAt }: CustodyEntry): boolean {
  return cause === 'indeterminate' && dueAt === undefined;
}

export async function allCustody(ledger: Ledger, after?: string): Promise<CustodyEntry[]> {
  const page = await ledger.custody({ after });
  const last = page.at(-1);
  return last === undefined ? [] : [...page, ...(await allCustody(ledger, last.custodyId))];
}
