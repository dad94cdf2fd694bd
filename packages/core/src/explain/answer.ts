import type { Evidence } from '../ports/ledger/evidence.ts';
import type { Relative } from '../ports/ledger/search.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { abandonment, doneOnWordOf, effectiveCall, isCompensated, isRunning, pendingCall } from './reading.ts';
import type { Context } from './situation.ts';
import { atTime, because, nameOf } from './words.ts';

/** Whether an operation's effect has happened, for someone who will read no further. */
export interface Answer {
  /** `skipped` is its handler's own choice. */
  readonly verdict: 'done' | 'not-done' | 'skipped' | 'not-known';
  readonly headline: string;
  /** What would make the headline mislead, if it were left out. */
  readonly cautions: readonly string[];
}

type Headline = Omit<Answer, 'cautions'>;

/** Another operation that belongs with one, and its own answer. */
export interface Related extends Omit<Relative, 'fingerprint'> {
  readonly answer: Answer;
}

export function answerOf(evidence: Evidence, context: Context = {}): Answer {
  const { verdict, headline } = headlineOf(evidence, context);
  return {
    verdict,
    headline: inOwnWords(headline, evidence.contract.terms.effect),
    cautions: [...ownCautions(evidence, context), ...cautionsFromOthers(evidence, context)],
  };
}

export function relatedOf({ relatives = [] }: Context): Related[] {
  return relatives.map(({ relation, workflow, key, tenant, evidence, context }) => {
    return { relation, workflow, key, tenant, answer: answerOf(evidence, context) };
  });
}

/** A word such as "charged" can stand for "done". Any other `effect` says what was meant to happen. */
function inOwnWords(headline: string, effect: unknown): string {
  if (typeof effect !== 'string') return headline;
  if (!/^[a-z]+ed$/i.test(effect)) return `${headline} (wanted: ${printable(effect)})`;
  const word = effect.toLowerCase();
  return headline
    .replace(/^Done/, word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/^Not done/, `Not ${word}`)
    .replace(/^Not known/, `Not known whether ${word}`);
}

function headlineOf(evidence: Evidence, context: Context): Headline {
  const { effect, calls, history } = evidence;
  if (context.incidents?.some(({ cause }) => cause === 'contradiction'))
    return notKnown('the answers about it contradict each other');
  if (context.rebuild || (!effect && history.some(({ kind }) => kind === 'rebuilt')))
    return notDone('a rebuild has removed its effect, and it has not committed again');

  const witness = doneOnWordOf(evidence);
  if (witness) return notKnown(`it was not run here, since ${witness} said that it had been done before`);
  if (effect?.skipped !== undefined)
    return { verdict: 'skipped', headline: `Skipped by its handler, ${atTime(effect.at)}${because(effect.skipped)}` };

  const answer = effectiveCall(evidence)?.answer;
  if (answer) {
    const when = answer.from === 'attempt' ? atTime(answer.at) : `as a ${answer.from} said ${atTime(answer.at)}`;
    return { verdict: 'done', headline: `Done: ${printable(effect?.id ?? String(answer.effectId))}, ${when}` };
  }
  if (effect) {
    const what = evidence.contract.terms.kind === 'reproducible' ? printable(effect.id) : 'committed';
    return { verdict: 'done', headline: `Done: ${what}, ${atTime(effect.at)}` };
  }
  return calls.some((call) => !call.answer) ? inDoubt(evidence, context) : withoutEffect(evidence, context);
}

function inDoubt(evidence: Evidence, context: Context): Headline {
  const open = evidence.calls.filter(({ answer }) => !answer);
  const pending = pendingCall(evidence);
  if (abandonment(evidence)) return notKnown('a person gave it up while a call had no result');
  if (pending) return notKnown(`the provider took it as ${printable(pending.id)}, and has given no result`);
  if (open.every(({ presumed }) => presumed)) return notKnown('a call may have been made in commits that were lost');
  const isUnderWay = isRunning(evidence, context) && open.every(({ fence }) => fence === evidence.fence);
  return notKnown(isUnderWay ? 'its call is under way' : 'a call got no answer, so it may have happened');
}

function withoutEffect(evidence: Evidence, { loss, ...context }: Context): Headline {
  const { state, calls, contract } = evidence;
  // A transactional effect is lost together with its evidence. An outside one is not.
  const lostUntil = contract.terms.kind === 'transactional' ? undefined : loss?.until;
  if (lostUntil && !calls.some(({ answer }) => answer && answer.at > lostUntil))
    return notKnown('it may have run in commits that the ledger has lost');
  if (state === 'effect-indeterminate') return notKnown('no result is recorded');
  if (isCompensated(evidence)) return notDone('it failed, and its onFailure compensated that');
  if (state === 'terminal-failure' || evidence.onFailure?.cause) return notDone('it has failed for good');
  const why = isRunning(evidence, context) ? 'a worker is running it' : 'it has not run to its end';
  return { verdict: 'not-done', headline: `Not done yet: ${why}` };
}

function notKnown(why: string): Headline {
  return { verdict: 'not-known', headline: `Not known: ${why}` };
}

function notDone(why: string): Headline {
  return { verdict: 'not-done', headline: `Not done: ${why}` };
}

function* ownCautions(evidence: Evidence, { loss }: Context): Generator<string> {
  const { effect, calls, anomalies, publications, reason, state, contract } = evidence;
  for (const anomaly of anomalies) {
    if (anomaly.kind !== 'redelivery-after-ack') yield printable(anomaly.reason);
  }
  const ids = new Set(calls.flatMap(({ answer }) => answer?.effectId ?? []));
  if (ids.size > 1) yield `It may have happened more than once: as ${[...ids].map(quoted).join(' and as ')}.`;
  if (!effect && ids.size > 0)
    yield `Its local record is not written${state === 'terminal-failure' ? ', and has been given up' : ' yet'}.`;
  if (!effect && ids.size === 0) {
    const last = calls.at(-1)?.answer;
    if (last?.from === 'person') yield 'That its call had no effect is the word of a person, and not of the provider.';
    if (reason !== undefined) yield `The latest reason${because(reason)}`;
  }
  if (ids.size > 0 && isCompensated(evidence)) yield 'Its onFailure has compensated it, as if it had not happened.';
  if (publications.some((entry) => entry.state === 'discarded'))
    yield 'A person discarded a message that it added to the outbox.';
  if (publications.some((entry) => entry.state === 'pending' || entry.state === 'blocked'))
    yield 'A message that it added to the outbox is not yet confirmed by its broker.';
  if (loss && !effect && contract.terms.kind === 'transactional')
    yield 'The ledger has lost commits. If it committed in those, its rows went with them, but what it published did not.';
}

/** A search by a message's id also finds the operation whose key that message only shared. */
function* cautionsFromOthers(own: Evidence, { relatives = [] }: Context): Generator<string> {
  const { custody, conflicts, effect, history } = own;
  const replaced = history.findLast(({ kind }) => kind === 'replaced');
  if (replaced)
    yield `${quoted(replaced.by ?? '')} replaced its first payload. This answer is about the corrected one.`;
  if (custody.some(({ cause }) => cause === 'conflict'))
    yield 'Another message has this key and a different payload. It is in custody, and this answer is not about it.';
  else if (conflicts.some(({ fingerprint }) => !relatives.some((other) => other.fingerprint === fingerprint.hash)))
    yield 'Another message came with this key and a different payload. This answer is not about it.';
  for (const { relation, evidence, context } of relatives) {
    const theirs = `${nameOf(evidence)}. ${answerOf(evidence, context).headline}.`;
    if (relation === 'separate-run') yield `Another payload with this key was run separately, as ${theirs}`;
    if (relation === 'original') yield `This was run separately, beside ${theirs}`;
    if (relation !== 'later-step' || !effect || evidence.effect) continue;
    yield isCompensated(evidence)
      ? `A later step, ${nameOf(evidence)}, failed and was compensated. Its onFailure may have undone this one.`
      : `Its message has not got past a later step, ${theirs}`;
  }
}
