import type { ExternalHandler } from '../../handler/external.ts';
import type { Attempt, AttemptResult } from '../attempt.ts';
import { deferral } from '../failure.ts';
import { call } from './call.ts';
import { reconcile } from './reconcile.ts';

const SPENT = 'Its attempts are spent, and none of its calls had an effect.';

const REBUILT = 'It has run before, and was reopened for a rebuild. Its handler is now external, so it is not called.';

/** Takes an outside effect one step on: record what is known, call if nothing is in doubt, and otherwise reconcile. */
export async function runExternal(handler: ExternalHandler, attempt: Attempt): Promise<AttemptResult> {
  const { phase, snapshot, mayCall } = attempt;
  if (snapshot.rebuild) return { kind: 'terminal', reason: REBUILT, cause: 'error' };
  if (phase.name === 'recording') return attempt.commitEffect(handler, phase.effect);
  const { calls } = snapshot;
  if (!calls) return call(handler, attempt, {});
  if (calls.inDoubt) return reconcile(handler, attempt, calls);

  // A refusal may have come as a completion, or its worker may have died before it could act on it.
  const { refusal, newKey } = calls;
  if (refusal?.final) return { kind: 'terminal', reason: refusal.reason, cause: 'refusal' };
  // Late answers can clear every doubt and leave no attempt.
  if (!mayCall) return { kind: 'terminal', reason: refusal?.reason ?? SPENT, cause: refusal ? 'refusal' : 'error' };
  if (refusal && refusal.waitMs > 0) return deferral(attempt, refusal.reason, refusal.waitMs);
  return call(handler, attempt, { newKey });
}
