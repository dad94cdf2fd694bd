import { ADVICE, ago, OPERATION_STATES, type Status } from '@quittance/core';
import { type Html, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';
import { decision } from './decision.ts';
import { amount, badge, empty, number, operationLink, table } from './parts.ts';

export function causes({ at, needsPerson }: Status): Html {
  // The rest of the advice is on the page that the cause links to.
  const meaningOf = (cause: keyof typeof ADVICE): string => ADVICE[cause].replace(/(?<=\.) .*/, '');
  const items = needsPerson.map(
    ({ cause, count, atLeast, since }) => html`<li>
      <b>${amount(count, atLeast)}</b> <a href="${href('/waiting', { cause })}">${cause}</a>
      <span>${meaningOf(cause)}</span> <small>oldest ${ago(at.getTime() - since.getTime())}</small>
    </li>`,
  );
  return html`<ul class="causes">${items}</ul>`;
}

export function workflows(visit: Visit, { at, workflows: all, pauses: paused }: Status): Html {
  if (all.length === 0)
    return empty('The ledger has no operations yet. They appear here when a worker takes its first message.');
  const states = OPERATION_STATES.filter((state) => all.some(({ counts }) => counts[state]));
  const rows = all.map(({ workflow, counts, compensated, atLeast, oldestOpen }) => [
    html`<a href="${href('/operations', { workflow })}">${workflow}</a>`,
    ...states.map((state) => {
      const count = counts[state];
      return count === undefined
        ? html`<small>0${atLeast && '+'}</small>`
        : html`<a href="${href('/operations', { workflow, state })}">${amount(count, atLeast)}</a>${state === 'terminal-failure' && compensated !== undefined && html` <small>(${number(compensated)} compensated)</small>`}`;
    }),
    oldestOpen
      ? html`${operationLink(oldestOpen)} <small>${ago(at.getTime() - oldestOpen.since.getTime())}</small>`
      : html`<small>none</small>`,
    paused.some(({ kind, name }) => kind === 'workflow' && name === workflow)
      ? badge('paused')
      : decision(visit, {
          to: href('/pause', { workflow }),
          button: 'Pause',
          warning: 'Every consumer that runs it stops taking messages.',
        }),
  ]);
  return table(['Workflow', ...states, 'Oldest open', 'Intake'], rows);
}

export function lag({ lag: all = [] }: Status): Html {
  const rows = all.map(({ consumer, messages, ageMs }) => [
    consumer,
    messages === undefined ? html`<small>unknown: no recent figure covers every partition</small>` : number(messages),
    ageMs !== undefined && `${ago(ageMs)} ago`,
  ]);
  return table(['Consumer', 'Messages at the broker', 'Measured'], rows);
}

export function outbox(status: Status): Html {
  const rows = status.outbox.map(({ destination, pending, blocked, atLeast, lagMs, unrelayed }) => [
    html`${destination} ${unrelayed && html`<a href="/waiting?cause=unrelayed">${badge('unrelayed')}</a>`}`,
    amount(pending, atLeast),
    blocked === 0 ? 0 : html`<a href="/waiting?cause=blocked">${number(blocked)}</a>`,
    ago(lagMs),
  ]);
  return table(['Destination', 'Pending', 'Blocked', 'Lag'], rows);
}

export function workers(status: Status): Html {
  const nameOf = (host: string, pid: number, seenAt: Date): Html =>
    html`${host}:${pid} <small>heard ${ago(status.at.getTime() - seenAt.getTime())} ago</small>`;
  const rows = status.workers.flatMap(({ host, pid, seenAt, consumers, relays }) => [
    ...consumers.map(({ name, state, reason, scope }) => [
      nameOf(host, pid, seenAt),
      name,
      html`${badge(state)} <small>${reason}</small>`,
      html`${[scope.broker, scope.mode, scope.region].filter(Boolean).join(', ')} <small>Acks are ${scope.ackProves}. ${scope.client}</small>`,
    ]),
    ...relays.map((destination) => [nameOf(host, pid, seenAt), destination, badge('relaying'), '']),
  ]);
  return rows.length === 0
    ? empty('No worker is live, so nothing is being handled or retried.')
    : table(['Worker', 'Name', 'State', 'Scope'], rows);
}
