import {
  type ActionRecord,
  ADVICE,
  attribution,
  type Correction,
  type CustodyEntry,
  type DecisionSubject,
  hasCode,
  isRepeatOf,
  isUnapplied,
  type Ledger,
  lastDecision,
  type OperationRef,
  verbOf,
} from '@quittance/core';
import { changed } from '../address.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';
import { aboutOf } from './activity.ts';
import { banner } from './parts.ts';

/** What has come of a decision by now. */
interface Outcome {
  readonly tone: 'good' | 'warn' | 'plain';
  readonly text?: string;
  /** Set where a worker has yet to act. */
  readonly waits?: true;
}

const WAITS: Outcome = { tone: 'good', text: 'No worker has finished with it yet.', waits: true };

/** The address only names a decision. What is said of it is read from the ledger, so it is still true after Back. */
export async function bannerOf({ ledger, asked, address, refused }: Visit): Promise<Content> {
  const id = asked('decision');
  if (id === undefined || refused) return false;
  const [made] = await ledger
    .actions({ id })
    .catch((error) => (hasCode(error, 'INVALID_OPTION') ? [] : Promise.reject(error)));
  if (!made) return false;
  const about = subjectOf(made);
  const last = about && (await lastDecision(ledger, about));
  // Each shard keeps its own record of one pause.
  const isSame = last && isRepeatOf(last, made) && last.by === made.by && last.reason === made.reason;
  if (last && !isSame)
    return (
      last.at >= made.at &&
      banner('plain', [`Since then, it was ${verbOf(last)} ${attribution(last)}.`, footnote(last)])
    );

  const { tone, text, waits } = about ? await outcomeOf(ledger, made, about) : ({ tone: 'plain' } as Outcome);
  const verb = asked('again') ? 'already done' : verbOf(made);
  return banner(
    tone,
    html`<b>${verb.replace(/^./, (first) => first.toUpperCase())}</b> ${attribution(made)}. ${text}
      ${waits && html`<a href="${changed(address, { decision: id })}">Look again</a>`} ${footnote(made)}`,
  );
}

function footnote(record: ActionRecord): Html {
  return html` <small>About ${aboutOf(record)}. <a href="${href('/activity', { id: record.id })}">The record</a></small>`;
}

/** A decision about many things has none. */
function subjectOf({ action, terms, operation, messages = [] }: ActionRecord): DecisionSubject | undefined {
  const { entry, incident, consumer, workflow } = terms as Record<string, string | undefined>;
  if (action === 'pause' || action === 'resume') return consumer ? { consumer } : { workflow: String(workflow) };
  if (action === 'finish-rebuild') return { rebuilt: String((terms.workflows as string[])[0]) };
  if (entry) return { entry };
  if (incident) return { incident };
  if (action === 'resolve' && operation) return operation;
  const [only, another] = messages;
  return only && !another ? { custodyId: only.custodyId } : operation;
}

async function outcomeOf(ledger: Ledger, made: ActionRecord, about: DecisionSubject): Promise<Outcome> {
  const { action, terms, operation } = made;
  if (action === 'pause') return ofPause(ledger, about);
  if (!['redrive', 'resolve', 'edit', 'replace'].includes(action) || terms.outcome === 'abandoned')
    return { tone: 'good' };
  if ('entry' in about) {
    const again = (await ledger.outbox({ state: 'blocked', limit: 1_000 })).find(({ id }) => id === about.entry);
    return again ? { tone: 'warn', text: `It is blocked again: ${again.reason}` } : { tone: 'good' };
  }
  if ('custodyId' in about) {
    if (isUnapplied(made)) return ofDraft(await ledger['~store'].operating.correctionOf(about));
    const [held] = await ledger.custody(about);
    if (held) return ofMessage(held);
  }
  // A payload that ran separately says nothing about the operation whose key it shared.
  return operation && !terms.separately
    ? ofOperation(ledger, operation)
    : { tone: 'good', text: 'It has left custody.' };
}

async function ofPause(ledger: Ledger, about: DecisionSubject): Promise<Outcome> {
  const { pauses } = await ledger.status();
  const pause = pauses.find(({ kind, name }) => (about as Record<string, unknown>)[kind] === name);
  if (!pause) return { tone: 'plain', text: 'It is not paused now.' };
  const also = (pause.also ?? []).map((other) => `Also paused ${attribution({ ...other, at: other.since })}.`);
  const heard = 'Workers hear of a pause within five seconds, and finish what they hold or have asked for.';
  return { tone: 'good', text: [...also, heard].join(' ') };
}

function ofDraft(correction: Correction | undefined): Outcome {
  const draft = correction?.draft;
  if (!draft) return { tone: 'plain', text: 'It has been dealt with since.' };
  return draft.refusal === undefined ? WAITS : { tone: 'warn', text: `That was refused. ${draft.refusal}` };
}

function ofMessage({ dueAt, attention, cause, reason }: CustodyEntry): Outcome {
  if (attention) return { tone: 'warn', text: ADVICE[attention], waits: true };
  return dueAt ? WAITS : { tone: 'warn', text: `It needs a person again (${cause}): ${reason}` };
}

async function ofOperation(ledger: Ledger, operation: OperationRef): Promise<Outcome> {
  const evidence = await ledger.inspect(operation);
  const held = evidence?.custody.find(({ cause }) => cause !== 'conflict');
  if (held) return ofMessage(held);
  if (evidence?.state === 'terminal-failure') return { tone: 'warn', text: `It has failed again: ${evidence.reason}` };
  return evidence?.effect ? { tone: 'good', text: 'A worker has finished it.' } : WAITS;
}
