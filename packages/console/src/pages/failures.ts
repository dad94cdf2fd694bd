import { CUSTODY_CAUSES, type FailureGroup, type Failures } from '@quittance/core';
import { changed } from '../address.ts';
import { PLANS } from '../bulk.ts';
import { type FilterName, filterIn, filterQuery } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { badge, empty, number, time } from './parts.ts';

const SHOWN = 100;
const TRENDS: ReadonlyMap<string, string> = new Map([
  ['24h', 'day'],
  ['1h', 'hour'],
  ['24d', '24 days'],
]);

type Group = Failures['groups'][number];

export async function failures(visit: Visit): Promise<View> {
  const { groups, atLeast } = await failuresIn(visit);
  const query = filterQuery(visit);
  const total = groups.reduce((sum, { count }) => sum + count, 0);
  const nothing = Object.keys(query).length > 0 ? 'No dead letter matches.' : 'There are no dead letters.';
  return {
    title: 'Failures',
    body: html`<div class="title"><h1>Failures</h1>
        <span>${counted(total, 'dead letter', atLeast)} in ${counted(groups.length, 'group', atLeast)}</span></div>
      ${filters(visit, '/failures')}
      ${
        atLeast &&
        html`<p class="notice warn">There are too many to read each time. A group with a + shows only its newest, and a small
          group may be missing. Narrow the filter, or <a href="${changed(visit.address, { exact: 'yes' })}">count them all</a>.</p>`
      }
      ${groups.length === 0 && html`<section class="card">${empty(nothing)}</section>`}
      ${groups.slice(0, SHOWN).map((group) => groupCard(visit, group, true))}
      ${groups.length > SHOWN && html`<p>These are the ${SHOWN} largest groups. The export has them all.</p>`}
      ${
        groups.length > 0 &&
        html`<p class="decisions"><a class="button" href="${href('/failures/messages', query)}">List every message</a>
          <a class="button" href="${href('/list.csv', { of: 'failures', ...query })}">Export the groups as CSV</a></p>`
      }`,
  };
}

export function failuresIn(visit: Visit): Promise<Failures> {
  const question = [filterIn(visit), { trendOver: trendIn(visit), exact: visit.asked('exact') !== undefined }] as const;
  return visit.recent.get(JSON.stringify(['failures', question]), () => visit.ledger.failures(...question));
}

function trendIn({ asked }: Visit): `${number}${'h' | 'd'}` {
  const given = asked('trend') ?? '';
  return TRENDS.has(given) ? (given as ReturnType<typeof trendIn>) : '24h';
}

export function counted(count: number, thing: string, atLeast = false): string {
  return `${number(count)}${atLeast ? '+' : ''} ${thing}${count === 1 && !atLeast ? '' : 's'}`;
}

export function placeOf({ workflow, consumer }: FailureGroup): Html {
  return html`<bdi>${workflow ?? consumer}</bdi>`;
}

export function groupCard(visit: Visit, group: Group, linksToMessages: boolean): Html {
  const { id, cause, reason, count, atLeast, firstAt, lastAt } = group;
  // A group of retention gaps is acted on only when their cause is named too.
  const query = { ...filterQuery(visit), group: id, ...(cause === 'retention-gap' && { cause }) };
  const redrive = cause === 'conflict' ? 'separately' : 'redrive';
  const actions = ([redrive, 'discard'] as const).map(
    (name) => html`<a class="button" href="${href('/bulk', { do: name, ...query })}">${PLANS[name].verb} all…</a>`,
  );
  return html`<section class="card group" aria-labelledby="group-${id}">
    <b class="count">${number(count)}${atLeast && '+'}</b>
    <div>
      <h2 id="group-${id}"><bdi>${reason}</bdi></h2>
      <p>${placeOf(group)} ${badge(cause)} <small>First ${time(firstAt)}, last ${time(lastAt)}</small></p>
      <div class="decisions">${!visit.readOnly && actions}
        ${linksToMessages && html`<a class="button" href="${href('/failures/messages', query)}">Messages</a>`}</div>
    </div>
    ${trendOf(group, TRENDS.get(trendIn(visit)))}
  </section>`;
}

function trendOf({ trend }: Group, period: Content): Html {
  const most = Math.max(...trend);
  const bars = trend.map((count, index) => {
    // One failure among thousands must still show.
    const height = count === 0 ? 0 : Math.max(5, Math.round((100 * count) / most));
    return html`<rect class="failed" x="${index + 0.1}" y="${100 - height}" width="0.8" height="${height}"><title>${number(count)}</title></rect>`;
  });
  return html`<figure>
    <svg viewBox="0 0 ${trend.length} 100" preserveAspectRatio="none" role="img" aria-label="Failures over time: ${trend.join(', ')}">${bars}</svg>
    <figcaption><span>${number(trend.reduce((sum, count) => sum + count))} in the last ${period}</span><span>now</span></figcaption>
  </figure>`;
}

/** It is folded until it is in use, so that on a phone the failures come first. */
export function filters(visit: Visit, path: string): Html {
  const { group, consumer, ...given } = filterQuery(visit);
  const field = (name: keyof typeof given & FilterName, label: string, placeholder?: string): Html =>
    html`<label>${label} <input name="${name}" value="${given[name]}" placeholder="${placeholder}" autocomplete="off"></label>`;
  const options = (chosen: string | undefined, all: Iterable<readonly [string, string]>): Html[] =>
    Array.from(
      all,
      ([value, label]) => html`<option value="${value}" ${value === chosen && 'selected'}>${label}</option>`,
    );
  const causes = CUSTODY_CAUSES.toSorted().map((cause) => [cause, cause] as const);
  const inUse = Object.keys(given).length > 0;
  return html`<details class="filter" ${inUse && 'open'}><summary>Filter…</summary>
    <form action="${path}" class="card filters" aria-label="Filter">
      ${hidden({ group, consumer })}
      ${field('error', 'Reason contains')} ${field('workflow', 'Workflow')} ${field('tenant', 'Tenant')}
      <label>Cause <select name="cause">${options(given.cause, [['', 'any'], ...causes])}</select></label>
      ${field('since', 'Failed since', '2h or 2030-01-31 03:15')} ${field('until', 'Failed before', '2h or 2030-01-31 03:15')}
      <label>Trend of the last <select name="trend">${options(trendIn(visit), TRENDS)}</select></label>
      <button>Filter</button> ${inUse && html`<a href="${href(path, { group, consumer })}">Clear</a>`}
    </form>
  </details>`;
}

export function hidden(values: Readonly<Record<string, string | undefined>>): Content {
  return Object.entries(values).map(
    ([name, value]) => value !== undefined && html`<input type="hidden" name="${name}" value="${value}">`,
  );
}
