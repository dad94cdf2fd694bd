import { OPERATION_STATES, type OperationState } from '@quittance/core';
import { href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { empty, operationLink, stateBadge, table, time } from './parts.ts';

const PAGE = 50;

export async function search({ ledger, asked }: Visit): Promise<View> {
  const query = {
    key: asked('key')?.trim(),
    workflow: asked('workflow'),
    state: asked('state') as OperationState | undefined,
  };
  const { key, workflow, state } = query;
  const found = await ledger.list({ keyPrefix: key || undefined, workflow, state, after: asked('after'), limit: PAGE });
  const rows = found.map((item) => [
    operationLink(item),
    item.workflow,
    stateBadge(item.state, item.compensated),
    time(item.since),
    item.attempts,
    item.reason,
  ]);
  const after = found[PAGE - 1]?.cursor;
  const none =
    'No operation matches. A message that is still at the broker, or was refused before it had a key, has none.';
  return {
    title: 'Operations',
    body: html`<h1>Operations</h1>
      <section class="card">
        <form action="/operations" class="filters" aria-label="Filter">
          <label>Key starts with <input name="key" value="${key}"></label>
          <label>Workflow <input name="workflow" value="${workflow}"></label>
          <label>State <select name="state"><option value="">any</option>${OPERATION_STATES.map(
            (name) => html`<option ${name === state && 'selected'}>${name}</option>`,
          )}</select></label>
          <button>Search</button>
        </form>
        ${found.length === 0 ? empty(none) : table(['Key', 'Workflow', 'State', 'Arrived', 'Attempts', 'Latest failure'], rows)}
        ${after !== undefined && html`<p><a href="${href('/operations', { ...query, after })}">Older</a></p>`}
      </section>`,
  };
}
