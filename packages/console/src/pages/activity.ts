import { ACTION_NAMES, type ActionFilter, type ActionRecord, pageAfter, termsOf, verbOf } from '@quittance/core';
import { changed, parsed } from '../address.ts';
import { timeIn } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import { refusalOf } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';
import { refusalNotice } from './decision.ts';
import { buttonLink, empty, messageLink, number, table, time, workflowAndLink } from './parts.ts';

const PAGE = 50;

/** The filters that the form has a field for, and those that only links give. */
const FIELDS = { by: 'Who', workflow: 'Workflow', key: 'Key', tenant: 'Tenant' };
const TIMES = { since: 'Since', until: 'Before' };
const LINKED = {
  id: 'decision',
  custodyId: 'message',
  entry: 'outbox entry',
  incident: 'incident',
  consumer: 'consumer',
};

/** A filter that is refused comes back as it was typed, with the reason. */
export async function activity(visit: Visit): Promise<View> {
  const { asked } = visit;
  const only = Object.entries(LINKED).flatMap(([name, words]) => (asked(name) ? `${words} ${asked(name)}` : []));
  const inUse = ['action', ...Object.keys({ ...FIELDS, ...TIMES })].some(asked);
  const list = await listing(visit).catch((error) => {
    const refusal = refusalOf(error);
    return refusal.status >= 500 ? Promise.reject(error) : refusalNotice(refusal);
  });
  return {
    title: 'Activity',
    body: html`<div class="title"><h1>Activity</h1><span>Who decided what, when and why</span></div>
      ${only.length > 0 ? html`<p class="notice">Only ${only.join(' and ')}. <a href="/activity">Show all</a></p>` : filters(visit, inUse)}
      ${list}`,
  };
}

async function listing(visit: Visit): Promise<Html> {
  const { ledger, asked, address } = visit;
  const filter = actionFilterIn(visit);
  const found = await ledger.actions({ ...filter, after: asked('after'), limit: PAGE + 1 });
  const records = found.slice(0, PAGE);
  const none = Object.values(filter).some(Boolean) ? 'No decision matches.' : 'Nobody has decided anything yet.';
  return html`<section class="card">
        ${records.length === 0 ? empty(none) : activityTable(records)}
        <div class="decisions">${[
          records.length > 0 &&
            buttonLink(changed(`/list.csv${parsed(address).search}`, { of: 'actions' }), 'Export as CSV'),
          asked('after') !== undefined && buttonLink(changed(address, { after: undefined }), 'Newest'),
          found.length > PAGE && buttonLink(changed(address, { after: records.map(pageAfter).at(-1) }), 'Older'),
        ]}</div>
      </section>
      ${filter.id !== undefined && records.map(touched)}`;
}

export function actionFilterIn({ asked }: Visit): ActionFilter {
  const texts = ['action', ...Object.keys({ ...FIELDS, ...LINKED })].map((name) => [
    name,
    asked(name)?.trim() || undefined,
  ]);
  return { ...Object.fromEntries(texts), since: timeIn(asked('since')), until: timeIn(asked('until')) };
}

function filters({ asked }: Visit, inUse: boolean): Html {
  const inputs = (named: object, example?: string): Content =>
    Object.entries(named).map(
      ([name, label]) =>
        html`<label>${label} <input name="${name}" value="${asked(name)}" placeholder="${example}" autocomplete="off"></label>`,
    );
  return html`<details class="filter" ${inUse && 'open'}><summary>Filter…</summary>
    <form action="/activity" class="card filters" aria-label="Filter">
      <label>Decision <select name="action"><option value="">any</option>${ACTION_NAMES.map(
        (name) => html`<option ${name === asked('action') && 'selected'}>${name}</option>`,
      )}</select></label>
      ${inputs(FIELDS)}${inputs(TIMES, '2h or 2030-01-31 03:15')}
      <button>Filter</button> ${inUse && html`<a href="/activity">Clear</a>`}
    </form>
  </details>`;
}

export function activityTable(records: readonly ActionRecord[]): Html {
  const rows = records.map((record) => [
    html`<a href="${href('/activity', { id: record.id })}">${time(record.at)}</a> ${record.shard !== undefined && html`<small>on ${record.shard}</small>`}`,
    html`<bdi>${record.by}</bdi>`,
    html`${verbOf(record)} ${extentOf(record)}`,
    aboutOf(record),
    html`<bdi>${record.reason}</bdi>`,
  ]);
  return table(['When', 'Who', 'Decision', 'About', 'Why'], rows);
}

function extentOf({ action, done, messages }: ActionRecord): Content {
  if (done === undefined) return html`<span class="badge warn">unfinished</span>`;
  if (done === 0) return html`<small>${action === 'pause' ? 'as well' : 'and changed nothing'}</small>`;
  return done > 1 && !messages && html`<span class="badge">${number(done)}</span>`;
}

export function aboutOf(record: ActionRecord): Content {
  const { id, terms, done, messages = [] } = record;
  const [first, second] = messages;
  const operation = record.operation ?? (second ? undefined : first?.operation);
  const rest = termsOf(record, [...(operation ? ['workflow', 'key', 'tenant'] : []), ...(first ? ['custodyId'] : [])]);
  const parts = [
    operation && workflowAndLink(operation),
    first &&
      (second
        ? html`<a href="${href('/activity', { id })}">${number(Math.max(done ?? 0, messages.length))}${done === undefined && '+'} messages</a>`
        : messageLink(first.custodyId)),
    rest !== '' && html`<bdi>${rest}</bdi>`,
  ].filter(Boolean);
  if (parts.length === 0) return Object.keys(terms).length === 0 && 'everything';
  return parts.map((part, index) => [index > 0 && ', ', part]);
}

function touched({ messages = [], done = 0 }: ActionRecord): Content {
  const rows = messages.map(({ custodyId, operation, consumer, cause, messageId }) => [
    messageLink(custodyId),
    operation && workflowAndLink(operation),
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
