import {
  attribution,
  type CustodyEntry,
  canResolve,
  hasCode,
  type Intervention,
  type PauseTarget,
  type Resolution,
  type Verdict,
} from '@quittance/core';
import { decide } from './decide.ts';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { interventionIn, operationIn, type Visit } from './visit.ts';

export async function resolve(visit: Visit, form: URLSearchParams): Promise<string> {
  const resolution = resolutionIn(form);
  return giveVerdict(visit, resolution, { ...interventionIn(form), asOf: new Date(visit.asked('asOf') ?? '') });
}

export async function abandon(visit: Visit, form: URLSearchParams): Promise<string> {
  return giveVerdict(visit, { outcome: 'abandoned' }, interventionIn(form));
}

function resolutionIn(form: URLSearchParams): Resolution {
  const [outcome, effectId] = [form.get('outcome'), form.get('effectId')?.trim()];
  if (outcome === 'happened') {
    if (effectId) return { outcome, effectId };
    throw new Refusal(
      400,
      "You chose that it happened, so give the provider's id for it, such as the charge's id.",
      'effectId',
    );
  }
  if (effectId) throw new Refusal(400, "You gave the provider's id, but did not choose that it happened.", 'effectId');
  if (outcome === 'new-key') return { outcome: 'not-happened', newKey: true };
  if (outcome === 'not-happened' || outcome === 'abandoned') return { outcome };
  throw new Refusal(400, 'Choose what became of the call.', 'outcome');
}

function giveVerdict(visit: Visit, terms: Resolution, rest: Intervention & Pick<Verdict, 'asOf'>): Promise<string> {
  const { ledger } = visit;
  const about = operationIn(visit);
  return decide(visit, { action: 'resolve', terms, about, next: href('/operation', { ...about }) }, async () => {
    try {
      await ledger.resolve(about, { ...terms, ...rest });
      return true;
    } catch (error) {
      // While there is still a call to decide, the ledger's own words say what is in the way.
      if (hasCode(error, 'NOT_INDETERMINATE') && !canResolve(await ledger.inspect(about), terms)) return false;
      throw error;
    }
  });
}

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

function targetIn({ asked }: Visit): PauseTarget {
  const consumer = asked('consumer');
  return consumer === undefined ? { workflow: asked('workflow') ?? '' } : { consumer };
}
