import type { CustodyEntry, Resolution } from '@quittance/core';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { interventionIn, operationIn, type Visit } from './visit.ts';

/** What the next page says, by the `done` in its address. */
export const NOTICES: ReadonlyMap<string, string> = new Map([
  ['resolved', 'Resolved. It waits for a worker.'],
  ['redriven', 'Redriven. It waits for a worker.'],
  ['abandoned', 'Abandoned. It has failed for good.'],
  ['dismissed', 'Dismissed.'],
  ['discarded', 'Discarded.'],
  ['paused', 'Paused. Workers hear of it within five seconds, and finish what they hold or have asked for.'],
  ['resumed', 'Resumed.'],
]);

const GONE =
  'Nothing was changed: it is no longer as that page showed it. A worker or someone else may have dealt with it.';

export async function resolve(visit: Visit, form: URLSearchParams): Promise<string> {
  const operation = operationIn(visit);
  const effectId = form.get('effectId')?.trim() ?? '';
  const outcome = form.get('outcome');
  const resolution = (
    outcome === 'new-key' ? { outcome: 'not-happened', newKey: true } : { outcome, effectId }
  ) as Resolution;
  if (resolution.outcome !== 'happened' && effectId !== '') {
    throw new Refusal(
      400,
      "You gave the provider's id for the effect, but did not choose that it happened. Nothing was changed.",
    );
  }
  await visit.ledger.resolve(operation, {
    ...resolution,
    ...interventionIn(form),
    asOf: new Date(visit.asked('asOf') ?? ''),
  });
  return href('/operation', { ...operation, done: resolution.outcome === 'abandoned' ? 'abandoned' : 'resolved' });
}

export async function abandon(visit: Visit, form: URLSearchParams): Promise<string> {
  const operation = operationIn(visit);
  await visit.ledger.resolve(operation, { outcome: 'abandoned', ...interventionIn(form) });
  return href('/operation', { ...operation, done: 'abandoned' });
}

export async function dismiss({ ledger, asked }: Visit, form: URLSearchParams): Promise<string> {
  const decision = { ...interventionIn(form), nothingLost: asked('nothingLost') !== undefined };
  if (await ledger.dismiss({ id: asked('id') ?? '' }, decision)) return href('/waiting', { done: 'dismissed' });
  throw new Refusal(
    409,
    'Nothing was dismissed. It has been dealt with, or an outside effect of its operation must first be resolved or abandoned.',
  );
}

export async function redrive(visit: Visit, form: URLSearchParams): Promise<string> {
  const entry = await messageIn(visit);
  const due = await visit.ledger.redrive(entry, {
    ...interventionIn(form),
    separately: entry.cause === 'conflict',
    alreadyDone: visit.asked('alreadyDone') !== undefined,
  });
  if (due === 0) throw new Refusal(409, GONE);
  return after(entry, 'redriven');
}

export async function discard(visit: Visit, form: URLSearchParams): Promise<string> {
  const entry = await messageIn(visit);
  if (!(await visit.ledger.discard(entry, interventionIn(form)))) throw new Refusal(409, GONE);
  return after(entry, 'discarded');
}

export async function unblock({ ledger, asked }: Visit, form: URLSearchParams): Promise<string> {
  const action = asked('action') === 'discard' ? 'discard' : 'redrive';
  if (!(await ledger.unblock({ id: asked('id') ?? '' }, { action, ...interventionIn(form) })))
    throw new Refusal(409, GONE);
  return href('/waiting', { done: action === 'discard' ? 'discarded' : 'redriven' });
}

export function pause(visit: Visit, form: URLSearchParams): Promise<string> {
  return setPaused('pause', visit, form);
}

export function resume(visit: Visit, form: URLSearchParams): Promise<string> {
  return setPaused('resume', visit, form);
}

async function setPaused(action: 'pause' | 'resume', { ledger, asked }: Visit, form: URLSearchParams): Promise<string> {
  const consumer = asked('consumer');
  await ledger[action](
    consumer === undefined ? { workflow: asked('workflow') ?? '' } : { consumer },
    interventionIn(form),
  );
  return href('/', { done: `${action}d` });
}

/** A decision is about the message as its form showed it. Held for another cause, it would mean something else. */
async function messageIn({ ledger, asked }: Visit): Promise<CustodyEntry> {
  const [entry] = await ledger.custody({ custodyId: asked('id') ?? '' });
  const wasDue = asked('due') !== undefined;
  if (!entry || entry.cause !== (asked('cause') ?? entry.cause) || wasDue !== (entry.dueAt !== undefined))
    throw new Refusal(409, GONE);
  return entry;
}

function after({ operation }: CustodyEntry, done: string): string {
  return href(operation ? '/operation' : '/waiting', { ...operation, done });
}
