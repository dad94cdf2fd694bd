import {
  ADVICE,
  type Attention,
  ago,
  CUSTODY_CAUSES,
  type CustodyFilter,
  INCIDENT_CAUSES,
  type Incident,
  type MissingShard,
  pageAfter,
} from '@quittance/core';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { entryForms, incidentForms } from './forms.ts';
import { pauses, pendingAndCompensated, rebuilds } from './ongoing.ts';
import { workers } from './overview-tables.ts';
import { amount, empty, messageLink, number, operationLink, table, time, withCode, workflowAndLink } from './parts.ts';

const SHOWN = { ofEachCause: 10, ofOneCause: 100 };

type Cause = Attention['needsPerson'][number]['cause'];

interface Page {
  readonly after: string | undefined;
  readonly limit: number;
}

interface Listing {
  readonly list: Html;
  /** Whether there may be more than it shows. */
  readonly full: boolean;
  /** The id of its last item, where another page can follow. */
  readonly last?: string | undefined;
}

export async function waiting(visit: Visit): Promise<View> {
  const only = visit.asked('cause');
  const status = only ? undefined : await visit.ledger.status();
  const attention = status ?? (await visit.ledger['~store'].operating.attention());
  const page = { after: only && visit.asked('after'), limit: only ? SHOWN.ofOneCause : SHOWN.ofEachCause };
  const sections: Html[] = [];
  for (const { cause, count, atLeast } of attention.needsPerson.filter(
    (group) => group.cause === (only ?? group.cause),
  )) {
    const { list, full, last } = await listingOf(visit, cause, page, attention);
    const more =
      only && last === undefined
        ? 'These are the oldest. The rest follow as they are dealt with.'
        : html`<a href="${href('/waiting', { cause, after: only && last })}">${only ? 'Next page' : `All ${number(count)}`}</a>`;
    sections.push(html`<section class="card" aria-label="${cause}">
      <h2>${cause} <span class="badge warn">${amount(count, atLeast)}</span></h2>
      <p>${withCode(ADVICE[cause])} ${whereToAct(cause, count)}</p>
      ${list}
      ${full && count > page.limit && html`<p class="more">${more}</p>`}
    </section>`);
  }
  const nothing = html`<section class="card">${empty(only ? 'Nothing waits for that cause.' : 'Nothing needs a person.')}</section>`;
  const exported =
    attention.needsPerson.length > 0 &&
    html`<a href="${href('/list.csv', { of: 'waiting' })}">Export the messages as CSV</a>`;
  return {
    title: 'Needs a person',
    body: html`<div class="title"><h1>Needs a person</h1>${only ? html`<a href="/waiting">Every cause</a>` : exported}</div>
      ${sections.length > 0 ? sections : nothing}
      ${status && [pauses(visit, status), rebuilds(visit, status), pendingAndCompensated(status)]}`,
  };
}

/** Where to act, if that is not on each row. */
function whereToAct(cause: Cause, count: number): Content {
  if (cause === 'unserved')
    return html`The commands are <code>quittance move</code> and <code>quittance return</code>.`;
  if (cause === 'overdue' || cause === 'unrelayed' || cause === 'stalled')
    return html`<a href="/#workers">See the workers</a>.`;
  const isDeadLetter = cause !== 'shard-down' && CUSTODY_CAUSES.some((each) => each === cause);
  return isDeadLetter && count > 1 && html`<a href="${href('/failures', { cause })}">Group them by error</a>.`;
}

function listingOf(visit: Visit, cause: Cause, page: Page, attention: Attention): Listing | Promise<Listing> {
  if (cause === 'shard-down' && attention.missingShards) return missing(attention.missingShards);
  if (cause === 'stalled') return visit.ledger.status().then((status) => ({ list: workers(status), full: false }));
  if (cause === 'blocked') return blocked(visit, page);
  if (cause === 'unrelayed') return unrelayed(attention);
  return isIncident(cause) ? incidents(visit, cause, page) : messages(visit, cause, page, attention.at);
}

function isIncident(cause: Cause): cause is Incident['cause'] {
  return INCIDENT_CAUSES.some((each) => each === cause);
}

async function blocked(visit: Visit, page: Page): Promise<Listing> {
  const entries = await visit.ledger.outbox({ state: 'blocked', ...page });
  const rows = entries.map((entry) => [
    ago(entry.ageMs),
    entry.destination,
    entry.operation && operationLink(entry.operation),
    number(entry.behind),
    entry.reason,
    html`<div class="decisions">${entryForms(visit, entry)}</div>`,
  ]);
  return {
    list: table(['Waiting', 'Destination', 'Added by', 'Behind it', 'Reason', 'Decide'], rows),
    full: entries.length === page.limit,
    last: entries.map(pageAfter).at(-1),
  };
}

function missing(shards: readonly MissingShard[]): Listing {
  return {
    list: table(
      ['Shard', 'Reason'],
      shards.map(({ shard, reason }) => [shard, reason]),
    ),
    full: false,
  };
}

function unrelayed({ outbox }: Attention): Listing {
  const rows = outbox.filter((to) => to.unrelayed).map((to) => [ago(to.lagMs), to.destination, number(to.pending)]);
  return { list: table(['Waiting', 'Destination', 'Entries'], rows), full: false };
}

async function incidents(visit: Visit, cause: Incident['cause'], { limit }: Page): Promise<Listing> {
  const found = await visit.ledger.incidents({ cause, limit });
  const rows = found.map((incident) => {
    const { id, since, until, operation, reason } = incident;
    return [
      until ? html`${time(since)} to ${time(until)}` : time(since),
      operation ? workflowAndLink(operation) : id,
      reason,
      html`<div class="decisions">${incidentForms(visit, incident)}</div>`,
    ];
  });
  return { list: table(['When', 'What', 'Reason', 'Decide'], rows), full: found.length === limit };
}

async function messages({ ledger }: Visit, cause: CustodyFilter['cause'], page: Page, now: Date): Promise<Listing> {
  const entries = await ledger.custody({ cause, needsPerson: true, ...page });
  const rows = entries.map(
    ({ custodyId: id, storedAt, operation, consumer, owner, reason, attention, dueAt, redriven }) => [
      ago(now.getTime() - storedAt.getTime()),
      operation ? operationLink(operation) : messageLink(id),
      operation ? html`${operation.workflow} ${attention && html`<small>in <bdi>${consumer}</bdi></small>`}` : consumer,
      owner ?? html`<small>nobody named</small>`,
      html`${reason} ${redriven && !dueAt && html`<small>Again, after <bdi>${redriven.by}</bdi> redrove it at ${time(redriven.at)}.</small>`}`,
    ],
  );
  return {
    list: table(['Waiting', 'What', 'Where', 'Owner', 'Reason'], rows),
    full: entries.length === page.limit,
    last: entries.map(pageAfter).at(-1),
  };
}
