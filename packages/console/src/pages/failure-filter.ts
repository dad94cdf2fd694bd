import { CUSTODY_CAUSES } from '@quittance/core';
import { parsed } from '../address.ts';
import { filterQuery } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import { refusalOf } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';

export const TRENDS: ReadonlyMap<string, string> = new Map([
  ['24h', 'day'],
  ['1h', 'hour'],
  ['24d', '24 days'],
]);

export function trendIn({ asked }: Visit): `${number}${'h' | 'd'}` {
  const given = asked('trend') ?? '';
  return TRENDS.has(given) ? (given as ReturnType<typeof trendIn>) : '24h';
}

export interface Filtered {
  /** It stands beside the title. */
  readonly aside: Content;
  readonly body: Content;
}

/** A page under its filter. One that is refused comes back as it was typed, with the reason. */
export async function filtered(visit: Visit, title: string, read: () => Promise<Filtered>): Promise<View> {
  const { aside, body } = await read().catch((error) => {
    const { status, message } = refusalOf(error);
    if (status >= 500) throw error;
    return { aside: undefined, body: html`<p class="notice bad" role="alert">${message}</p>` };
  });
  return { title, body: html`<div class="title"><h1>${title}</h1><span>${aside}</span></div>${filters(visit)}${body}` };
}

/** It is folded until it is in use, so that on a phone the failures come first. */
function filters(visit: Visit): Html {
  const path = parsed(visit.address).pathname;
  const { group, consumer, ...given } = filterQuery(visit);
  const field = (name: keyof typeof given, label: string, placeholder?: string): Html =>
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
