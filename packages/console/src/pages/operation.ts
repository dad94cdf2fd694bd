import {
  answerOf,
  type CustodyEntry,
  type Evidence,
  NO_RECORD,
  readSituation,
  relatedOf,
  statementOf,
  TRACES,
} from '@quittance/core';
import { type Html, href, html } from '../html.ts';
import { Refusal } from '../refusal.ts';
import { operationIn, type View, type Visit } from '../visit.ts';
import { answerCard, relatedLinks } from './answer.ts';
import { chain } from './chain.ts';
import { conflictPart, replaceForm } from './conflict.ts';
import { callForm, incidentForms, messageForms } from './forms.ts';
import { badge, card, facts, messageLink, stateBadge, time } from './parts.ts';

/** Any further conflict shows what differs on its own page. */
const MOST_COMPARED = 5;

export async function operation(visit: Visit): Promise<View> {
  const name = operationIn(visit);
  const situation = await readSituation(visit.ledger, name);
  if (!situation) {
    const trace = await visit.ledger['~store'].operating.traceOf(name);
    throw new Refusal(404, `The ledger has no record of this operation. ${trace ? TRACES[trace] : NO_RECORD}`);
  }
  const { evidence, context } = situation;
  const { workflow, key, tenant, state, custody } = evidence;
  const { incidents = [] } = context;
  const { proven, unproven, next, scope } = statementOf(evidence, context);
  const needsPerson = next.some((line) => line.startsWith('A person'));
  // Its own state would be a green badge over a message that has not run.
  const status = custody.some(({ cause }) => cause === 'conflict')
    ? badge('conflicting')
    : stateBadge(state, evidence.onFailure?.handled !== undefined);
  const call = state === 'effect-indeterminate' || state === 'pending-effect';
  // An outside effect must be settled before its operation can be given up.
  const dismissals = incidents
    .filter(({ cause }) => !(call && cause === 'no-message'))
    .map(
      (incident) => html`<div class="held">${incident.id} <small>${incident.cause}</small>
      <div class="decisions">${incidentForms(visit, incident)}</div>
    </div>`,
    );
  const messages = await Promise.all(custody.map((entry, index) => messagePart(visit, entry, index < MOST_COMPARED)));
  return {
    title: `${workflow} ${key}`,
    body: html`<div class="title">
        <h1><small>${workflow}</small> <bdi class="key">${key}</bdi> ${tenant !== undefined && html`<small>of <bdi>${tenant}</bdi></small>`} ${status}</h1>
      </div>
      ${answerCard(answerOf(evidence, context), relatedLinks(relatedOf(context)))}
      <div class="columns">
        <section class="card ${needsPerson && 'warn'}">
          <h2>Who acts next</h2>${sentences(next)}
          ${callForm(visit, evidence)}${messages}${dismissals}
        </section>
        <section class="card">
          <h2>Proven</h2>${sentences(proven)}
          ${unproven.length > 0 && html`<h2>Not proven</h2>${sentences(unproven)}`}
        </section>
      </div>
      <section class="card">
        <div class="title"><h2>Chain of responsibility</h2><a href="${href('/activity', { workflow, key, tenant })}">Decisions about it</a></div>
        ${chain(evidence)}
      </section>
      <div class="columns">
        ${card('Evidence', record(evidence, context.at))}
        ${card('Scope of these claims', sentences(scope))}
      </div>`,
  };
}

async function messagePart(visit: Visit, entry: CustodyEntry, isCompared: boolean): Promise<Html> {
  const [conflict, replace] = isCompared ? [await conflictPart(visit, entry), await replaceForm(visit, entry)] : [];
  return html`<div class="held">
    ${messageLink(entry.custodyId, `Message ${entry.custodyId}`)} <small>${entry.cause}</small>
    ${conflict}<div class="decisions">${replace}${messageForms(visit, entry)}</div>
  </div>`;
}

function sentences(lines: readonly string[]): Html {
  return lines.length === 0
    ? html`<p><small>Nothing yet.</small></p>`
    : html`<ul>${lines.map((line) => html`<li>${line}</li>`)}</ul>`;
}

function record(
  { shard, state, contract, fence, attempts, lease, effect, fingerprint, calls, retryAt }: Evidence,
  now = new Date(),
): Html {
  const { effect: intended, owner } = contract.terms;
  return facts({
    State: state,
    Shard: shard,
    'Must happen': typeof intended === 'string' && intended,
    Owner: typeof owner === 'string' && owner,
    Effect: effect && html`<code>${effect.id}</code>`,
    'Provider key': calls[0] && html`<code>${calls.at(-1)?.providerKey}</code>`,
    Attempts: attempts,
    Fence: fence,
    'Latest lease': html`${time(lease.startedAt)} to ${time(lease.expiresAt)}, extended ${lease.extensions} times, ${lease.owner && lease.expiresAt > now ? 'still held' : 'ended'}`,
    'Next try': retryAt && time(retryAt),
    Fingerprint: html`<code>${fingerprint.hash.slice(0, 16)}</code>, version ${fingerprint.version}`,
    Contract: html`<code>${contract.hash}</code>`,
  });
}
