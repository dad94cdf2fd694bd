import { isNewWork } from './excuses.ts';
import type { Attempt, Facts } from './facts.ts';
import { factOf, failureOf } from './releases.ts';
import type { Verdict } from './verdict.ts';

/** Requires that an operation is not compensated if it has had its effect. `failure` is the run of its `onFailure`. */
export function checkFailed(failure: Attempt, facts: Facts, verdict: Verdict): void {
  const isOwn = ({ fact, name }: { readonly fact: string; readonly name: string }): boolean =>
    failureOf(fact) === failure.fact && failure.names.has(name);
  const charged = facts.charges.some(
    (charge) => isOwn(charge) && !facts.isCallLost(charge) && !isNewWork(charge, failure),
  );
  const happened = charged || facts.tables.effects.some(isOwn);
  verdict.require(!happened, 'an ending is final', `${failure.name} had its effect, and then ran onFailure`);
}

/** Requires that a compensated operation has no effect, and that no step runs behind one which has ended its list. */
export function checkNotEnded({ fact, messageId, names }: Attempt, facts: Facts, verdict: Verdict): void {
  const { effects } = facts.tables;
  const isCompensated = effects.some(
    (effect) => effect.ending === 'handled' && effect.fact === failureOf(fact) && names.has(effect.name),
  );
  verdict.require(!isCompensated, 'an ending is final', `${fact} took effect after its compensation`);

  // Another release may have another list.
  const [{ handlers }, another] = facts.scenario.releases;
  const { order } = facts.message(messageId);
  if (another || !order) return;
  const earlier = handlers.slice(
    0,
    handlers.findIndex(({ step }) => factOf(step, order.id) === fact),
  );
  const hasEnded = earlier.some((handler) => facts.endingAt(handler, order, effects));
  verdict.require(!hasEnded, 'an ending is final', `${fact} took effect after its list had ended`);
}
