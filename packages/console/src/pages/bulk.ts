import { type BulkProgress, LEFT_OUT, type Preview } from '@quittance/core';
import { changed } from '../address.ts';
import { planIn } from '../bulk.ts';
import { filterIn, filterQuery } from '../custody-filter.ts';
import { type Content, type Html, href, html } from '../html.ts';
import { Refusal } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';
import { decisionForm } from './decision.ts';
import { messageTable } from './failed-messages.ts';
import { placeOf } from './failures.ts';
import { badge, banner, counted, facts, number, table, time } from './parts.ts';

/** The most that one action takes, so that its preview does not keep a page waiting. */
const MOST_MESSAGES = 50_000;
const SHOWN_GROUPS = 20;

/** A preview, and under the same address with its token, what became of it. */
export async function bulk(visit: Visit): Promise<View> {
  const token = visit.asked('preview');
  if (token !== undefined) return outcome(visit, await visit.ledger['~store'].operating.progressOf(token));
  const { plan, verb, done, warning } = planIn(visit);
  const filter = filterIn(visit);
  if (visit.asked('selected') && !filter.custodyIds)
    throw new Refusal(400, 'No message was selected. Go back, and tick those that you mean.');
  const preview = await visit.ledger.preview(filter, { ...plan, limit: MOST_MESSAGES });
  const { matched, groups, at, limited } = preview;
  const title = `${verb} ${counted(matched, 'message')}`;
  const hasGaps = plan.action === 'redrive' && groups.some(({ cause }) => cause === 'retention-gap');
  const to = changed(visit.address, { preview: preview.token });
  // A form that was refused comes back under a new preview, with what was typed.
  const form = decisionForm(
    { ...visit, refused: visit.refused && { ...visit.refused, to } },
    {
      to,
      button: title,
      warning: html`${warning} ${hasGaps && html`<b>A retention gap that has run before will have its effect twice.</b>`}`,
      destroys: plan.action === 'discard' || hasGaps,
    },
  );
  return {
    title,
    body: html`<div class="title"><h1>${matched > 0 ? `${title}?` : `Nothing can be ${done}`}</h1>${backLink(visit)}</div>
      ${limited && html`<p class="notice warn">This looks at the oldest ${number(MOST_MESSAGES)}. Repeat it for the rest, or use the command, which has no limit.</p>`}
      ${
        matched > 0 &&
        html`<section class="card" aria-label="Taken"><h2>What it takes</h2>
          <p>These, as they were at ${time(at)}. A message that arrives, fails again or changes after that is left alone.</p>
          ${groupTable(preview)}</section>`
      }
      ${leftOut(preview)}
      ${matched > 0 && form && html`<section class="card">${form}</section>`}
      ${
        matched > 0 &&
        html`<section class="card"><h2>${matched > preview.messages.length ? `The oldest ${preview.messages.length}` : 'The messages'}</h2>
          ${messageTable(preview.messages, false)}</section>`
      }`,
  };
}

function groupTable({ groups }: Preview): Html {
  const rows = groups
    .slice(0, SHOWN_GROUPS)
    .map((group) => [
      number(group.count),
      html`${placeOf(group)} ${badge(group.cause)}`,
      group.reason,
      time(group.firstAt),
      time(group.lastAt),
    ]);
  const rest = groups.slice(SHOWN_GROUPS);
  const others = rest.reduce((sum, { count }) => sum + count, 0);
  return html`${table(['Messages', 'Of', 'Latest reason', 'First', 'Last'], rows)}
    ${others > 0 && html`<p>And ${counted(others, 'message')} in ${counted(rest.length, 'smaller group')}.</p>`}`;
}

function leftOut({ leftOut: all, matched }: Preview): Content {
  if (all.length === 0) return matched === 0 && html`<p class="notice plain">No dead letter matches.</p>`;
  const rows = all.map(({ why, count }) => [number(count), LEFT_OUT[why]]);
  return html`<section class="card warn" aria-label="Left out"><h2>What it leaves out</h2>${table(['Messages', 'Why'], rows)}</section>`;
}

function outcome(visit: Visit, progress: BulkProgress | undefined): View {
  const { verb, done: past } = planIn(visit);
  const again = html`<a href="${changed(visit.address, { preview: undefined })}">Preview again</a>`;
  const heading = html`<div class="title"><h1>${verb}</h1>${backLink(visit)}</div>`;
  if (!progress) {
    const nothing = html`Nothing was ${past} from that preview. Its messages may have been dealt with, or have changed. ${again}`;
    return { title: verb, body: [banner('warn', nothing), heading] };
  }
  const { state, done, matched, by, reason, at } = progress;
  const soFar = `${number(done)} of ${counted(matched, 'message')} ${past}`;
  const said = {
    running: banner('plain', `${soFar} so far. It goes on if you close this page.`),
    finished: banner(
      'good',
      html`${soFar}. ${done < matched && html`The others had changed, and were left alone. ${again}`}`,
    ),
    stopped: banner(
      'warn',
      html`It stopped with ${soFar}: the ledger failed, or the console was stopped. ${again} for the rest.`,
    ),
  };
  return {
    title: soFar,
    refreshSeconds: state === 'running' ? 1 : undefined,
    body: html`${said[state]}${heading}
      <section class="card">
        <progress value="${done}" max="${matched}" aria-label="${soFar}"></progress>
        ${facts({ 'Started by': by, At: time(at), Reason: reason })}
        ${past !== 'discarded' && html`<p>A redriven message goes to a worker. If it fails again, it returns to the failures.</p>`}
      </section>`,
  };
}

function backLink(visit: Visit): Html {
  return html`<a href="${href('/failures', { ...filterQuery(visit), group: undefined })}">Back to the failures</a>`;
}
