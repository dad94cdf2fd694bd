import type { CustodyEntry, Intervention, Resolution } from '@quittance/core';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { operationIn, type Visit } from './visit.ts';

/** Resolves to the page to show next. */
type Action = (visit: Visit, form: URLSearchParams) => Promise<string>;

/** What the next page says, by the `done` in its address. */
export const NOTICES: ReadonlyMap<string, string> = new Map([
  ['resolved', 'Resolved. A worker takes it from here.'],
  ['redriven', 'Redriven. A worker takes it from here.'],
  ['discarded', 'Discarded.'],
  ['paused', 'Paused. Workers hear of it within five seconds, and finish what they hold or have asked for.'],
  ['resumed', 'Resumed.'],
]);

const GONE = 'It no longer waits for a person. Someone else may have dealt with it.';

export const ACTIONS: ReadonlyMap<string, Action> = new Map<string, Action>([
  ['/resolve', resolve],
  ['/redrive', redrive],
  ['/discard', discard],
  ['/unblock', unblock],
  ['/pause', (visit, form): Promise<string> => pause('pause', visit, form)],
  ['/resume', (visit, form): Promise<string> => pause('resume', visit, form)],
]);

async function resolve(visit: Visit, form: URLSearchParams): Promise<string> {
  const operation = operationIn(visit);
  const effectId = form.get('effectId')?.trim() ?? '';
  const resolution = { outcome: form.get('outcome'), effectId } as Resolution;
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
  return href('/operation', { ...operation, done: 'resolved' });
}

async function redrive(visit: Visit, form: URLSearchParams): Promise<string> {
  const entry = await deadLetterIn(visit);
  const due = await visit.ledger.redrive(entry, { ...interventionIn(form), separately: entry.cause === 'conflict' });
  if (due === 0) throw new Refusal(409, GONE);
  return after(entry, 'redriven');
}

async function discard(visit: Visit, form: URLSearchParams): Promise<string> {
  const entry = await deadLetterIn(visit);
  if (!(await visit.ledger.discard(entry, interventionIn(form)))) throw new Refusal(409, GONE);
  return after(entry, 'discarded');
}

async function unblock({ ledger, asked }: Visit, form: URLSearchParams): Promise<string> {
  const action = asked('action') === 'discard' ? 'discard' : 'redrive';
  if (!(await ledger.unblock({ id: asked('id') ?? '' }, { action, ...interventionIn(form) })))
    throw new Refusal(409, GONE);
  return href('/waiting', { done: action === 'discard' ? 'discarded' : 'redriven' });
}

async function pause(action: 'pause' | 'resume', { ledger, asked }: Visit, form: URLSearchParams): Promise<string> {
  const consumer = asked('consumer');
  await ledger[action](
    consumer === undefined ? { workflow: asked('workflow') ?? '' } : { consumer },
    interventionIn(form),
  );
  return href('/', { done: `${action}d` });
}

async function deadLetterIn({ ledger, asked }: Visit): Promise<CustodyEntry> {
  const [entry] = await ledger.custody({ custodyId: asked('id') ?? '', needsPerson: true });
  if (!entry) throw new Refusal(409, GONE);
  return entry;
}

function after({ operation }: CustodyEntry, done: string): string {
  return href(operation ? '/operation' : '/waiting', { ...operation, done });
}

function interventionIn(form: URLSearchParams): Intervention {
  return { by: form.get('by') ?? '', reason: form.get('reason') ?? '' };
}
