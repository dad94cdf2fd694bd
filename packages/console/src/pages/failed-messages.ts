import { ADVICE, type CustodyEntry, pageAfter } from '@quittance/core';
import { changed } from '../address.ts';
import { PLANS } from '../bulk.ts';
import { deadLettersIn, filterQuery } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { type Filtered, filtered, hidden } from './failure-filter.ts';
import { failuresIn, groupCard } from './failures.ts';
import { badge, buttonLink, empty, messageLink, table, time, workflowAndLink } from './parts.ts';

const PAGE = 100;

/** The dead letters of a group or a filter, of which some can be selected. */
export function failedMessages(visit: Visit): Promise<View> {
  return filtered(visit, 'Dead letters', () => listing(visit));
}

async function listing(visit: Visit): Promise<Filtered> {
  const query = filterQuery(visit);
  const [group] = query.group === undefined ? [] : (await failuresIn(visit)).groups;
  const entries = await visit.ledger.custody({ ...deadLettersIn(visit), after: visit.asked('after'), limit: PAGE });
  const next = entries.map(pageAfter)[PAGE - 1];
  const plans = (['redrive', 'separately', 'discard'] as const).filter(
    (name) => name === 'discard' || entries.some(({ cause }) => (cause === 'conflict') === (name === 'separately')),
  );
  const ofSelection = plans.map(
    (name) => html`<button name="do" value="${name}">${PLANS[name].verb} selected…</button>`,
  );
  const ofAll = plans.map((name) => buttonLink(href('/bulk', { do: name, ...query }), `${PLANS[name].verb} all…`));
  const list = html`<form action="/bulk" aria-label="Messages">
    ${hidden({ selected: 'yes' })}
    ${messageTable(entries, !visit.readOnly)}
    ${!visit.readOnly && html`<div class="decisions selection">${ofSelection}</div>`}
    <div class="decisions">${!visit.readOnly && !group && ofAll}
      ${buttonLink(href('/list.csv', { of: 'failed', ...query }), 'Export as CSV')}
      ${next && buttonLink(changed(visit.address, { after: next }), 'Next page')}</div>
  </form>`;
  return {
    aside: html`<a href="${href('/failures', { ...query, group: undefined })}">All groups</a>`,
    body: html`${group && [groupCard(visit, group, false), html`<p>${ADVICE[group.cause]}</p>`]}
      <section class="card">${entries.length > 0 ? list : empty('No dead letter matches.')}</section>`,
  };
}

export function messageTable(entries: readonly CustodyEntry[], selectable: boolean): Html {
  const rows = entries.map(({ custodyId: id, operation, consumer, failedAt, cause, reason }): Content[] => [
    html`${selectable && html`<input type="checkbox" name="id" value="${id}" aria-label="Select message ${id}">`}
      ${messageLink(id, id)}`,
    operation ? workflowAndLink(operation) : html`<bdi>${consumer}</bdi>`,
    failedAt && time(failedAt),
    badge(cause),
    reason,
  ]);
  return table(['Message', 'Of', 'Failed', 'Cause', 'Reason'], rows);
}
