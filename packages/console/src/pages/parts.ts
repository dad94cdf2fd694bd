import type { OperationRef } from '@quittance/core';
import { type Content, type Html, href, html } from '../html.ts';

const TONES: Readonly<Record<string, string>> = {
  acknowledged: 'good',
  'ack-pending': 'good',
  'effect-confirmed': 'good',
  consuming: 'good',
  'effect-indeterminate': 'warn',
  conflicting: 'warn',
  unserved: 'warn',
  overdue: 'warn',
  unrelayed: 'warn',
  paused: 'warn',
  'breaker-open': 'warn',
  isolating: 'warn',
  indeterminate: 'warn',
  conflict: 'warn',
  unrecorded: 'warn',
  'retention-gap': 'warn',
  malformed: 'bad',
  invalid: 'bad',
  oversized: 'bad',
  'no-key': 'bad',
  'terminal-failure': 'bad',
  failing: 'bad',
  stalled: 'bad',
};

export function badge(state: string): Html {
  return html`<span class="badge ${TONES[state]}">${state}</span>`;
}

/** A compensated failure needs nobody, so it does not look like one that does. */
export function stateBadge(state: string, compensated: boolean | undefined): Html {
  return badge(compensated ? `${state}, compensated` : state);
}

export function number(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: 1 });
}

/** With a `+` where the count stopped early. */
export function amount(count: number, atLeast: boolean | undefined): string {
  return `${number(count)}${atLeast ? '+' : ''}`;
}

export function counted(count: number, thing: string, atLeast = false): string {
  return `${amount(count, atLeast)} ${thing}${count === 1 && !atLeast ? '' : 's'}`;
}

export function time(at: Date): Html {
  return html`<time datetime="${at.toISOString()}">${at.toISOString().slice(0, 19).replace('T', ' ')}</time>`;
}

export function operationLink({ workflow, key, tenant }: OperationRef): Html {
  return html`<a class="key" href="${href('/operation', { workflow, key, tenant })}"><bdi>${key}</bdi></a>${
    tenant !== undefined && html` <small>of <bdi>${tenant}</bdi></small>`
  }`;
}

export function workflowAndLink(operation: OperationRef): Html {
  return html`${operation.workflow} ${operationLink(operation)}`;
}

export function messageLink(id: string, label = `message ${id}`): Html {
  return html`<a href="${href('/message', { id })}">${label}</a>`;
}

export function buttonLink(to: string, label: string): Html {
  return html`<a class="button" href="${to}">${label}</a>`;
}

/** One of the product's own sentences, with what it has in backticks set as code. */
export function withCode(sentence: string): Content {
  return sentence.split('`').map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
}

export function card(title: string, content: Content, tone?: 'warn'): Html {
  return html`<section class="card ${tone}"><h2>${title}</h2>${content}</section>`;
}

export function empty(text: string): Html {
  return html`<p class="empty">${text}</p>`;
}

/** What the ledger says now of something that was just done. It takes the focus, so that it is read out first. */
export function banner(tone: 'good' | 'warn' | 'plain', content: Content): Html {
  return html`<p class="notice ${tone}" role="status" tabindex="-1" autofocus>${content}</p>`;
}

/** On a narrow screen each row becomes a block, with each cell beside its column's title. */
export function table(titles: readonly string[], rows: ReadonlyArray<readonly Content[]>): Html {
  return html`<div class="scroll"><table>
    <thead><tr>${titles.map((title) => html`<th scope="col">${title}</th>`)}</tr></thead>
    <tbody>${rows.map((cells) => html`<tr>${cells.map((cell, column) => html`<td data-title="${titles[column]}"><div>${cell}</div></td>`)}</tr>`)}</tbody>
  </table></div>`;
}

/** A fact that has no value is left out. */
export function facts(named: Readonly<Record<string, Content>>): Html {
  const known = Object.entries(named).filter(([, value]) => value !== undefined && value !== false);
  return html`<dl>${known.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}
