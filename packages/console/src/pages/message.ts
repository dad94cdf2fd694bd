import { ADVICE, type Draft, type Message } from '@quittance/core';
import { shownText } from '../bodies.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { conflictPart, replaceForm } from './conflict.ts';
import { draftPart, editForms, unplacedEdit } from './edit.ts';
import { messageForms } from './forms.ts';
import { departedMessage, messageHistory } from './message-history.ts';
import { badge, buttonLink, card, empty, facts, number, table, time, workflowAndLink } from './parts.ts';

/** For so long after a correction the page keeps looking for a worker's verdict, and offers no form. */
const VERDICT_MS = 10_000;

export async function message(visit: Visit): Promise<View> {
  const view = await messageView(visit);
  return { ...view, body: [view.body, unplacedEdit(visit, view.body)] };
}

async function messageView(visit: Visit): Promise<View> {
  const { ledger, asked, showBodies } = visit;
  const { operating } = ledger['~store'];
  const custodyId = asked('id') ?? '';
  const [entry] = await ledger.custody({ custodyId });
  const correction = entry && (await operating.correctionOf(entry));
  if (!entry || !correction) return departedMessage(visit, custodyId);
  const { cause, reason, consumer, messageId, operation, owner, storedAt, dueAt, attention, bytes } = entry;
  const { draft, notEditable } = correction;
  const waitsForWorker = !attention && dueAt;
  const [stored, edited] = showBodies ? [await operating.message(entry), await operating.draftOf(entry)] : [];
  const bodies = { held: stored?.body, edited: edited?.body ?? undefined };
  const awaitsVerdict = isFresh(draft) && !visit.refused;
  const forms = !awaitsVerdict && [
    await replaceForm(visit, entry),
    messageForms(visit, entry),
    stored && notEditable === undefined && editForms(visit, entry, correction, bodies),
  ];
  const conflict = await conflictPart(visit, entry);
  return {
    title: `Message ${custodyId}`,
    refreshSeconds: awaitsVerdict ? 1 : undefined,
    body: html`<h1>Message ${custodyId} ${badge(cause)} ${attention && badge(attention)}</h1>
      ${draft && draftPart(draft, bodies)}
      <section class="card ${!waitsForWorker && 'warn'}">
        <p>${waitsForWorker ? html`A worker takes it up from ${time(waitsForWorker)}.` : ADVICE[attention ?? cause]}</p>
        ${facts({
          Reason: reason,
          Operation: operation && workflowAndLink(operation),
          Consumer: consumer,
          Owner: owner,
          'Message id': messageId,
          'Held since': time(storedAt),
          'Failed again':
            !dueAt &&
            entry.redriven &&
            html`after a redrive by <bdi>${entry.redriven.by}</bdi>, at ${time(entry.redriven.at)}`,
          Size: `${number(bytes)} bytes`,
          'Cannot be edited': stored && !dueAt && notEditable,
          'Cannot replace the first': cause === 'conflict' && correction.notReplacing,
        })}
        <div class="decisions">${forms}</div>
      </section>
      ${conflict && card('The first payload', conflict)}
      ${card('Content', stored ? content(custodyId, stored) : empty('Bodies and headers are hidden. Start the console with --show-bodies to see, export or edit them.'))}
      ${await messageHistory(visit, custodyId)}`,
  };
}

function isFresh(draft: Draft | undefined): boolean {
  return draft !== undefined && draft.refusal === undefined && Math.abs(Date.now() - draft.at.getTime()) < VERDICT_MS;
}

function content(id: string, { body, headers }: Message): Content {
  const named = headers.map(([name, value]) => [name, shownText(value)]);
  return [named.length > 0 && table(['Header', 'Value'], named), body ? bodyPart(id, body) : empty('It has no body.')];
}

function bodyPart(id: string, body: Uint8Array): Html {
  const lines = shownText(body).split(/\r?\n/);
  return html`<pre>${lines.map((line) => html`${line}<br>`)}</pre>
    <p class="decisions">${buttonLink(href('/export', { id }), 'Export the body')}</p>`;
}
