import { canResolve, hasCode, type Resolution, sharedEffectWarning } from '@quittance/core';
import { decide } from './decide.ts';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { interventionIn, operationIn, type Visit } from './visit.ts';

export async function resolve(visit: Visit, form: URLSearchParams): Promise<string> {
  const resolution = resolutionIn(form);
  return giveVerdict(visit, form, resolution, new Date(visit.asked('asOf') ?? ''));
}

export async function abandon(visit: Visit, form: URLSearchParams): Promise<string> {
  return giveVerdict(visit, form, { outcome: 'abandoned' });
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

function giveVerdict(visit: Visit, form: URLSearchParams, terms: Resolution, asOf?: Date): Promise<string> {
  const { ledger } = visit;
  const intervention = interventionIn(form);
  const about = operationIn(visit);
  return decide(visit, { action: 'resolve', terms, about, next: href('/operation', { ...about }) }, async () => {
    // A script sends no `seen`, and has nobody to confirm for it.
    if (terms.outcome === 'happened' && visit.seen !== undefined && form.get('shared') !== terms.effectId) {
      const warning = await sharedEffectWarning(ledger, about, terms.effectId);
      if (warning)
        throw new Refusal(409, `${warning} Nothing was changed. Correct the id, or confirm it below.`, 'shared');
    }
    try {
      await ledger.resolve(about, { ...terms, ...intervention, asOf });
      return true;
    } catch (error) {
      // While there is still a call to decide, the ledger's own words say what is in the way.
      if (hasCode(error, 'NOT_INDETERMINATE') && !canResolve(await ledger.inspect(about), terms)) return false;
      throw error;
    }
  });
}
