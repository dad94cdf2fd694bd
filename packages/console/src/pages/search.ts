import {
  MATCHED_BY,
  OPERATION_STATES,
  type OperationFilter,
  type OperationState,
  type OperationSummary,
  readFindings,
} from '@quittance/core';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { answerCard, relatedLinks } from './answer.ts';
import {
  badge,
  buttonLink,
  empty,
  messageLink,
  operationLink,
  stateBadge,
  table,
  time,
  workflowAndLink,
} from './parts.ts';

const PAGE = 50;
const COLUMNS = ['Key', 'Workflow', 'State', 'Arrived', 'Attempts', 'Latest failure'];

type Filter = Omit<OperationFilter, 'keyPrefix' | 'compensated'>;

/** With a `key` it searches. Without one, or when it is asked for pages, it lists the newest first. */
export async function search(visit: Visit): Promise<View> {
  const { asked } = visit;
  const text = asked('key')?.trim() ? asked('key') : undefined;
  const filter = {
    workflow: asked('workflow')?.trim() || undefined,
    tenant: asked('tenant')?.trim() || undefined,
    state: asked('state') as OperationState | undefined,
  };
  const isList = text === undefined || (asked('newest') ?? asked('after')) !== undefined;
  const form = filterForm(text?.trim(), filter);
  const body = isList
    ? [form, await listing(visit, text?.trim(), filter)]
    : [await findings(visit, text, filter), form];
  const listed = asked('compensated') ? 'Compensated operations' : 'Operations';
  const title = isList ? listed : 'Search';
  return {
    title,
    body: html`<h1>${title} ${!isList && html`<small>for <bdi class="key">${text}</bdi></small>`}</h1>${body}`,
  };
}

function filterForm(text: string | undefined, { workflow, tenant, state }: Filter): Html {
  return html`<form action="/operations" class="card filters" aria-label="Filter">
    <label>Key, its start or end, or an id <input name="key" value="${text}"></label>
    <label>Workflow <input name="workflow" value="${workflow}"></label>
    <label>Tenant <input name="tenant" value="${tenant}"></label>
    <label>State <select name="state"><option value="">any</option>${OPERATION_STATES.map(
      (name) => html`<option ${name === state && 'selected'}>${name}</option>`,
    )}</select></label>
    <button>Search</button>
  </form>`;
}

async function findings({ ledger, asked }: Visit, key: string, filter: Filter): Promise<Content> {
  const thorough = asked('thorough') !== undefined;
  const { operations, messages, warnings, notes, more, incomplete } = await readFindings(ledger, key, {
    ...filter,
    thorough,
    limit: PAGE,
  });
  const answers = operations.map(
    (hit) =>
      hit.answer &&
      answerCard(
        hit.answer,
        html`<p>${workflowAndLink(hit)} <small>Found by ${MATCHED_BY[hit.matched]}.</small></p>${relatedLinks(hit.related)}`,
      ),
  );
  const held = messages.map(({ custodyId: id, cause, consumer, reason }) => [
    messageLink(id, `Message ${id}`),
    badge(cause),
    consumer,
    reason,
  ]);
  const others = operations.filter(({ answer }) => !answer).map((hit) => [...cellsOf(hit), MATCHED_BY[hit.matched]]);
  const link = (query: Record<string, string>, label: string): Html =>
    html`<p><a href="${href('/operations', { key, ...filter, ...query })}">${label}</a></p>`;
  return [
    warnings.length > 0 &&
      html`<section class="card answer warn">${warnings.map((line) => html`<p>${line}</p>`)}</section>`,
    answers,
    held.length > 0 &&
      html`<section class="card warn"><h2>In custody, with no operation</h2>${table(['Message', 'Cause', 'Consumer', 'Reason'], held)}</section>`,
    notes.length > 0 &&
      html`<section class="card">
        ${notes.map((note) => html`<p>${note}</p>`)}
        ${incomplete && link({ thorough: 'yes' }, 'Search thoroughly')}
        ${more && link({ newest: 'yes' }, 'List every key that starts so, the newest first')}
      </section>`,
    others.length > 0 && html`<section class="card">${table([...COLUMNS, 'Found by'], others)}</section>`,
  ];
}

async function listing({ ledger, asked }: Visit, key: string | undefined, filter: Filter): Promise<Html> {
  const compensated = asked('compensated');
  const found = await ledger.list({
    ...filter,
    compensated: compensated ? true : undefined,
    keyPrefix: key,
    after: asked('after'),
    limit: PAGE,
  });
  const after = found[PAGE - 1]?.cursor;
  const none = 'The ledger has no such operation on record. That does not show that nothing was done.';
  return html`<section class="card">
    ${found.length === 0 ? empty(none) : table(COLUMNS, found.map(cellsOf))}
    <p class="decisions">${[
      after !== undefined && buttonLink(href('/operations', { key, ...filter, compensated, after }), 'Older'),
      found.length > 0 &&
        key === undefined &&
        buttonLink(href('/list.csv', { of: 'operations', ...filter, compensated }), 'Export as CSV'),
    ]}</p>
  </section>`;
}

function cellsOf(item: Omit<OperationSummary, 'cursor'>): Content[] {
  return [
    operationLink(item),
    item.workflow,
    stateBadge(item.state, item.compensated),
    time(item.since),
    item.attempts,
    item.reason,
  ];
}
