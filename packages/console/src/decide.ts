import {
  type ActionRecord,
  type Decided,
  type DecisionSubject,
  decidedBefore,
  hasCode,
  isRepeatOf,
  lastDecision,
} from '@quittance/core';
import { changed } from './address.ts';
import { Refusal } from './refusal.ts';
import type { Visit } from './visit.ts';

const GONE = 'Nothing was changed: it is no longer as that page showed it. A worker may have dealt with it.';

interface Request extends Decided {
  readonly about: DecisionSubject;
  /** The page to show afterwards. */
  readonly next: string;
  /** What to say if nothing is changed, and no other decision explains that. */
  readonly otherwise?: string;
}

/**
 * Makes one decision, unless another has been made about the same thing since its form was shown. `change` says whether
 * it changed anything. Resolves to the next page's address, which names the decision for its banner.
 */
export async function decide(visit: Visit, request: Request, change: () => Promise<boolean>): Promise<string> {
  const { ledger, seen } = visit;
  const { about, next, otherwise = GONE } = request;
  const unseen = async (): Promise<ActionRecord | undefined> => {
    const last = await lastDecision(ledger, about);
    return last && last.at.getTime() > (seen ?? 0) ? last : undefined;
  };
  // A pause is safe whatever came before it, and a second one is kept.
  const overtaken = seen !== undefined && request.action !== 'pause' ? await unseen() : undefined;
  // Of two requests at once, as from a double click, the ledger refuses the second.
  const lostRace = async (error: unknown): Promise<false> =>
    (hasCode(error, 'NOT_CORRECTABLE') || hasCode(error, 'NOT_FOUND')) && seen !== undefined && (await unseen())
      ? false
      : Promise.reject(error);
  if (!overtaken && (await change().catch(lostRace)))
    return changed(next, { decision: (await lastDecision(ledger, about))?.id });

  const earlier = overtaken ?? (await unseen());
  const isPausing = request.action === 'pause' || request.action === 'resume';
  // A script sends no `seen`, and goes by the status alone.
  if (earlier && isRepeatOf(earlier, request) && (seen !== undefined || isPausing))
    return changed(next, { decision: earlier.id, again: 'yes' });
  if (isPausing && !overtaken) return next;
  throw new Refusal(409, earlier ? decidedBefore(earlier, request) : otherwise);
}
