import { isUtf8 } from 'node:buffer';
import { ADVICE, type Message } from '@quittance/core';
import { type Html, html } from '../html.ts';
import { Refusal } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';
import { letterForms } from './forms.ts';
import { badge, empty, facts, number, operationLink, table, time } from './parts.ts';

const SHOWN_BYTES = 64 * 1024;

export async function message(visit: Visit): Promise<View> {
  const { ledger, asked, showBodies } = visit;
  const [entry] = await ledger.custody({ custodyId: asked('id') ?? '' });
  if (!entry)
    throw new Refusal(
      404,
      'This message is not in custody. It has succeeded, or been discarded or returned to its broker.',
    );
  const { custodyId, cause, reason, consumer, messageId, operation, owner, storedAt, dueAt, attention, bytes } = entry;
  const waitsForWorker = !attention && dueAt;
  const stored = showBodies ? await ledger['~store'].operating.message(entry) : undefined;
  return {
    title: `Message ${custodyId}`,
    body: html`<h1>Message ${custodyId} ${badge(cause)} ${attention && badge(attention)}</h1>
      <section class="card ${!waitsForWorker && 'warn'}">
        <p>${waitsForWorker ? html`A worker takes it up from ${time(waitsForWorker)}.` : ADVICE[attention ?? cause]}</p>
        ${facts({
          Reason: reason,
          Operation: operation && html`${operation.workflow} ${operationLink(operation)}`,
          Consumer: consumer,
          Owner: owner,
          'Message id': messageId,
          'Held since': time(storedAt),
          Size: `${number(bytes)} bytes`,
        })}
        <div class="decisions">${letterForms(visit, entry)}</div>
      </section>
      <section class="card"><h2>Content</h2>${stored ? content(stored) : empty('Bodies and headers are hidden. Start the console with --show-bodies to see them.')}</section>`,
  };
}

function content({ body, headers }: Message): Html {
  const named =
    headers.length > 0 &&
    table(
      ['Header', 'Value'],
      headers.map(([name, value]) => [name, textOf(value)]),
    );
  const lines =
    body &&
    textOf(body)
      .split(/\r?\n/)
      .map((line) => html`${line}<br>`);
  return html`${named}${lines ? html`<pre>${lines}</pre>` : empty('It has no body.')}`;
}

function textOf(value: string | Uint8Array): string {
  if (typeof value === 'string') return value;
  const shown = Buffer.from(value.subarray(0, SHOWN_BYTES));
  return `${isUtf8(value) ? shown.toString() : `base64: ${shown.toString('base64')}`}${value.length > SHOWN_BYTES ? ' … (cut short)' : ''}`;
}
