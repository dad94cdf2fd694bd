import { ACTION_NAMES, type ActionFilter, type ActionRecord, termsOf, verbOf } from '@quittance/core';
import { changed } from '../address.ts';
import { type Content, type Html, href, html } from '../html.ts';
import { Refusal } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';
import { empty, number, operationLink, table, time } from './parts.ts';

const PAGE = 50;

/** The filters that the form has a field for, and those that only links give. */
const FIELDS = { by: 'Who', workflow: 'Workflow', key: 'Key', tenant: 'Tenant' };
const TIMES = { since: 'From', until: 'Before' };
const LINKED = {
  id: 'decision',
  custodyId: 'message',
  entry: 'outbox entry',
  incident: 'incident',
  consumer: 'consumer',
};

export async function activity(visit: Visit): Promise<View> {
  const { ledger, asked, address } = visit;
  const texts = ['action', ...Object.keys({ ...FIELDS, ...LINKED })].map((name) => [
    name,
    asked(name)?.trim() || undefined,
  ]);
  const filter: ActionFilter = {
    ...Object.fromEntries(texts),
    since: timeIn(visit, 'since'),
    until: timeIn(visit, 'until'),
  };
  const found = await ledger.actions({ ...filter, after: asked('after'), limit: PAGE + 1 });
  const records = found.slice(0, PAGE);
  const isFiltered = Object.values(filter).some(Boolean);
  const only = Object.entries(LINKED).flatMap(([name, words]) => (asked(name) ? `${words} ${asked(name)}` : []));
  const none = isFiltered ? 'No decision matches.' : 'Nobody has decided anything yet.';
  return {
    title: 'Activity',
    body: html`<div class="title"><h1>Activity</h1><span>Who decided what, when and why. The newest is first.</span></div>
      <section class="card">
        ${only.length > 0 ? html`<p>Only ${only.join(' and ')}. <a href="/activity">Show all</a></p>` : filters(visit, isFiltered)}
        ${records.length === 0 ? empty(none) : activityTable(records)}
        <nav class="pages" aria-label="Pages">${[
          asked('after') !== undefined && html`<a href="${changed(address, { after: undefined })}">Newest</a>`,
          found.length > PAGE && html`<a href="${changed(address, { after: records.at(-1)?.id })}">Older</a>`,
        ]}</nav>
      </section>
      ${filter.id !== undefined && records.map(touched)}`,
  };
}

/** A browser's field for a time has no zone, and the console's times are UTC. */
function timeIn({ asked }: Visit, name: keyof typeof TIMES): Date | undefined {
  const text = asked(name)?.trim();
  if (!text) return undefined;
  const at = new Date(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
  if (/^\d{4}-\d\d-\d\d(T|$)/.test(text) && !Number.isNaN(at.getTime())) return at;
  throw new Refusal(400, `"${TIMES[name]}" must be a time such as 2030-01-31T03:15.`);
}

function filters({ asked }: Visit, isFiltered: boolean): Html {
  const inputs = (named: object, type: string): Content =>
    Object.entries(named).map(
      ([name, label]) => html`<label>${label} <input type="${type}" name="${name}" value="${asked(name)}"></label>`,
    );
  return html`<form action="/activity" class="filters" aria-label="Filter">
    <label>Decision <select name="action"><option value="">any</option>${ACTION_NAMES.map(
      (name) => html`<option ${name === asked('action') && 'selected'}>${name}</option>`,
    )}</select></label>
    ${inputs(FIELDS, 'text')}${inputs(TIMES, 'datetime-local')}
    <button>Filter</button>${isFiltered && html`<a href="/activity">Clear</a>`}
  </form>`;
}

export function activityTable(records: readonly ActionRecord[]): Html {
  const rows = records.map((record) => [
    html`<a href="${href('/activity', { id: record.id })}">${time(record.at)}</a>`,
    html`<bdi>${record.by}</bdi>`,
    html`${verbOf(record)} ${extentOf(record)}`,
    aboutOf(record),
    html`<bdi>${record.reason}</bdi>`,
  ]);
  return table(['When', 'Who', 'Decision', 'About', 'Why'], rows);
}

function extentOf({ action, done }: ActionRecord): Content {
  if (done === undefined) return html`<span class="badge warn">unfinished</span>`;
  if (done === 0) return html`<small>${action === 'pause' ? 'as well' : 'and changed nothing'}</small>`;
  return done > 1 && html`<span class="badge">${number(done)}</span>`;
}

function aboutOf(record: ActionRecord): Content {
  const { id, terms, messages = [] } = record;
  const [first, second] = messages;
  const operation = record.operation ?? (second ? undefined : first?.operation);
  const rest = termsOf(record, [...(operation ? ['workflow', 'key', 'tenant'] : []), ...(first ? ['custodyId'] : [])]);
  const parts = [
    operation && html`${operation.workflow} ${operationLink(operation)}`,
    first && (second ? html`<a href="${href('/activity', { id })}">its messages</a>` : messageLink(first.custodyId)),
    rest !== '' && html`<bdi>${rest}</bdi>`,
  ].filter(Boolean);
  if (parts.length === 0) return Object.keys(terms).length === 0 && 'everything';
  return parts.map((part, index) => [index > 0 && ', ', part]);
}

function messageLink(id: string): Html {
  return html`<a href="${href('/message', { id })}">message ${id}</a>`;
}

function touched({ messages = [], done = 0 }: ActionRecord): Content {
  const rows = messages.map(({ custodyId, operation, consumer, cause, messageId }) => [
    messageLink(custodyId),
    operation && html`${operation.workflow} ${operationLink(operation)}`,
    consumer,
    cause,
    messageId,
  ]);
  return (
    rows.length > 0 &&
    html`<section class="card">
      <h2>${done > rows.length ? `The first ${rows.length} of its messages` : 'Its messages'}</h2>
      ${table(['Message', 'Operation', 'Consumer', 'Was held as', 'Message id'], rows)}
    </section>`
  );
}
