import { ADVICE, type Attention, ago, type CustodyCause } from '@quittance/core';
import { type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { entryForms } from './forms.ts';
import { empty, number, operationLink, table } from './parts.ts';

const SHOWN = { ofEachCause: 10, ofOneCause: 100 };

type Cause = Attention['needsPerson'][number]['cause'];

interface Listing {
  readonly list: Html;
  /** The id of the last item, if the list is full. */
  readonly last: string | undefined;
}

export async function waiting(visit: Visit): Promise<View> {
  const { at, needsPerson } = await visit.ledger['~store'].operating.attention();
  const only = visit.asked('cause');
  const page = { after: only && visit.asked('after'), limit: only ? SHOWN.ofOneCause : SHOWN.ofEachCause };
  const sections: Html[] = [];
  for (const { cause, count } of needsPerson.filter((group) => group.cause === (only ?? group.cause))) {
    const { list, last } = await listingOf(visit, cause, page, at);
    const more = href('/waiting', { cause, after: only && last });
    sections.push(html`<section class="card" aria-label="${cause}">
      <h2>${cause} <span class="badge warn">${number(count)}</span></h2>
      <p>${ADVICE[cause]}</p>
      ${list}
      ${last !== undefined && count > page.limit && html`<p><a href="${more}">${only ? 'Next page' : `All ${number(count)}`}</a></p>`}
    </section>`);
  }
  const nothing = html`<section class="card">${empty(only ? 'Nothing waits for that cause.' : 'Nothing needs a person.')}</section>`;
  return { title: 'Needs a person', body: html`<h1>Needs a person</h1>${sections.length > 0 ? sections : nothing}` };
}

async function listingOf(
  visit: Visit,
  cause: Cause,
  page: { after: string | undefined; limit: number },
  now: Date,
): Promise<Listing> {
  if (cause === 'blocked') {
    const entries = await visit.ledger.outbox({ state: 'blocked', ...page });
    const rows = entries.map((entry) => [
      ago(entry.ageMs),
      entry.destination,
      entry.operation && operationLink(entry.operation),
      number(entry.behind),
      entry.reason,
      entryForms(visit, entry),
    ]);
    return {
      list: table(['Waiting', 'Destination', 'Added by', 'Behind it', 'Reason', 'Decide'], rows),
      last: entries[page.limit - 1]?.id,
    };
  }
  const entries = await visit.ledger.custody({ cause: cause as CustodyCause, needsPerson: true, ...page });
  const rows = entries.map(({ custodyId: id, storedAt, operation, consumer, owner, reason }) => [
    ago(now.getTime() - storedAt.getTime()),
    operation ? operationLink(operation) : html`<a href="${href('/message', { id })}">message ${id}</a>`,
    operation?.workflow ?? consumer,
    owner ?? html`<small>nobody named</small>`,
    reason,
  ]);
  return {
    list: table(['Waiting', 'What', 'Where', 'Owner', 'Reason'], rows),
    last: entries[page.limit - 1]?.custodyId,
  };
}
