import type { FailureGroup, Failures } from '@quittance/core';
import { changed } from '../address.ts';
import { PLANS } from '../bulk.ts';
import { filterIn, filterQuery } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { type Filtered, filtered, TRENDS, trendIn } from './failure-filter.ts';
import { amount, badge, buttonLink, counted, empty, number, time } from './parts.ts';

const SHOWN = 100;
type Group = Failures['groups'][number];

export function failures(visit: Visit): Promise<View> {
  return filtered(visit, 'Failures', () => listing(visit));
}

async function listing(visit: Visit): Promise<Filtered> {
  const { groups, atLeast } = await failuresIn(visit);
  const query = filterQuery(visit);
  const total = groups.reduce((sum, { count }) => sum + count, 0);
  const nothing = Object.keys(query).length > 0 ? 'No dead letter matches.' : 'There are no dead letters.';
  return {
    aside: `${counted(total, 'dead letter', atLeast)} in ${counted(groups.length, 'group', atLeast)}`,
    body: html`
      ${
        atLeast &&
        html`<p class="notice warn">There are too many to read each time. A group with a + shows only its newest, and other
          groups may be missing. Narrow the filter, or <a href="${changed(visit.address, { exact: 'yes' })}">count them all</a>.</p>`
      }
      ${groups.length === 0 && html`<section class="card">${empty(nothing)}</section>`}
      ${groups.slice(0, SHOWN).map((group) => groupCard(visit, group, true))}
      ${groups.length > SHOWN && html`<p>These are the ${SHOWN} largest groups. The export has them all.</p>`}
      ${
        groups.length > 0 &&
        html`<p class="decisions">${buttonLink(href('/failures/messages', query), 'List every message')}
          ${buttonLink(href('/list.csv', { of: 'failures', ...query }), 'Export the groups as CSV')}</p>`
      }`,
  };
}

export function failuresIn(visit: Visit): Promise<Failures> {
  const question = [filterIn(visit), { trendOver: trendIn(visit), exact: visit.asked('exact') !== undefined }] as const;
  return visit.recent.get(JSON.stringify(['failures', question]), () => visit.ledger.failures(...question));
}

export function placeOf({ workflow, consumer }: FailureGroup): Html {
  return html`<bdi>${workflow ?? consumer}</bdi>`;
}

export function groupCard(visit: Visit, group: Group, linksToMessages: boolean): Html {
  const { id, cause, reason, count, atLeast, firstAt, lastAt } = group;
  // A group of retention gaps is acted on only when their cause is named too.
  const query = { ...filterQuery(visit), group: id, ...(cause === 'retention-gap' && { cause }) };
  const redrive = cause === 'conflict' ? 'separately' : 'redrive';
  const actions = ([redrive, 'discard'] as const).map((name) =>
    buttonLink(href('/bulk', { do: name, ...query }), `${PLANS[name].verb} all…`),
  );
  return html`<section class="card group" aria-labelledby="group-${id}">
    <b class="count">${amount(count, atLeast)}</b>
    <div>
      <h2 id="group-${id}">${count > 1 && html`<small>Such as</small>`} <bdi>${reason}</bdi></h2>
      <p>${placeOf(group)} ${badge(cause)} <small>First&nbsp;${time(firstAt)}</small> <small>Last&nbsp;${time(lastAt)}</small></p>
      <div class="decisions">${!visit.readOnly && actions}
        ${linksToMessages && buttonLink(href('/failures/messages', query), 'Messages')}</div>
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
