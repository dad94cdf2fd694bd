import { attribution, type CustodyEntry, type PauseTarget } from '@quittance/core';
import { decide } from './decide.ts';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { interventionIn, type Visit } from './visit.ts';

export async function dismiss(visit: Visit, form: URLSearchParams): Promise<string> {
  const id = visit.asked('id') ?? '';
  const terms = { nothingLost: visit.asked('nothingLost') !== undefined };
  const decision = { ...interventionIn(form), ...terms };
  const otherwise =
    'Nothing was dismissed. It has been dealt with, or an outside effect of its operation must first be resolved or abandoned.';
  return decide(visit, { action: 'dismiss', terms, about: { incident: id }, next: '/waiting', otherwise }, () =>
    visit.ledger.dismiss({ id }, decision),
  );
}

export async function redrive(visit: Visit, form: URLSearchParams): Promise<string> {
  const intervention = interventionIn(form);
  const { about, entry, next } = await messageIn(visit);
  const terms = {
    separately: (visit.asked('cause') ?? entry?.cause) === 'conflict',
    alreadyDone: visit.asked('alreadyDone') !== undefined,
  };
  return decide(
    visit,
    { action: 'redrive', terms, about, next },
    async () => entry !== undefined && (await visit.ledger.redrive(about, { ...intervention, ...terms })) > 0,
  );
}

export async function discard(visit: Visit, form: URLSearchParams): Promise<string> {
  const intervention = interventionIn(form);
  const { about, entry, next } = await messageIn(visit);
  return decide(
    visit,
    { action: 'discard', about, next },
    async () => entry !== undefined && visit.ledger.discard(about, intervention),
  );
}

interface Asked {
  readonly about: { readonly custodyId: string };
  /** Absent unless it is as its form showed it. Held for another cause, the decision would mean something else. */
  readonly entry: CustodyEntry | undefined;
  readonly next: string;
}

async function messageIn({ ledger, asked }: Visit): Promise<Asked> {
  const about = { custodyId: asked('id') ?? '' };
  const [held] = await ledger.custody(about);
  const isAsShown =
    held?.cause === (asked('cause') ?? held?.cause) && (asked('due') === undefined) === (held?.dueAt === undefined);
  const operation = held ? held.operation : (await ledger.actions({ ...about, limit: 1 }))[0]?.operation;
  return {
    about,
    entry: isAsShown ? held : undefined,
    next: operation ? href('/operation', { ...operation }) : href('/message', { id: about.custodyId }),
  };
}

export async function unblock(visit: Visit, form: URLSearchParams): Promise<string> {
  const id = visit.asked('id') ?? '';
  const action = visit.asked('action') === 'discard' ? 'discard' : 'redrive';
  const intervention = interventionIn(form);
  return decide(visit, { action, about: { entry: id }, next: '/waiting' }, () =>
    visit.ledger.unblock({ id }, { action, ...intervention }),
  );
}

export async function pause(visit: Visit, form: URLSearchParams): Promise<string> {
  const [about, intervention] = [targetIn(visit), interventionIn(form)];
  return decide(visit, { action: 'pause', about, next: '/' }, () => visit.ledger.pause(about, intervention));
}

export async function resume(visit: Visit, form: URLSearchParams): Promise<string> {
  const { ledger, asked, seen = Number.POSITIVE_INFINITY } = visit;
  const [about, intervention] = [targetIn(visit), interventionIn(form)];
  return decide(visit, { action: 'resume', about, next: '/' }, async () => {
    const [last] = await ledger.actions({ ...about, action: 'pause', limit: 1 });
    if (last && last.at.getTime() > seen) {
      const name = asked('consumer') ?? asked('workflow');
      throw new Refusal(
        409,
        `Nothing was changed: ${name} was also paused ${attribution(last)}. To end that too, resume again.`,
      );
    }
    return ledger.resume(about, intervention);
  });
}

export async function finishRebuild(visit: Visit, form: URLSearchParams): Promise<string> {
  const [workflow, intervention] = [visit.asked('workflow') ?? '', interventionIn(form)];
  return decide(visit, { action: 'finish-rebuild', about: { rebuilt: workflow }, next: '/' }, () =>
    visit.ledger.finishRebuild({ workflows: [workflow] }, intervention),
  );
}

function targetIn({ asked }: Visit): PauseTarget {
  const consumer = asked('consumer');
  return consumer === undefined ? { workflow: asked('workflow') ?? '' } : { consumer };
}
