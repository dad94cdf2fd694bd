import { type Arrivals, ago, OPERATION_STATES, type Status } from '@quittance/core';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { chart } from './chart.ts';
import { decision } from './decision.ts';
import { badge, empty, number, operationLink, table, time } from './parts.ts';

const SPANS = 60;
const RANGES = new Map([
  ['5m', 5_000],
  ['1h', 60_000],
  ['24h', 1_440_000],
  ['7d', 10_080_000],
]);

export async function overview(visit: Visit): Promise<View> {
  const { ledger, recent, asked } = visit;
  const [range, spanMs] = [...RANGES].find(([name]) => name === asked('range')) ?? ['1h', 60_000];
  const live = asked('live');
  const [status, spans] = await Promise.all([
    recent.get('status', () => ledger.status()),
    recent.get(range, () => ledger['~store'].operating.arrivals(spanMs, SPANS)),
  ]);
  const ranges = [...RANGES.keys()].map(
    (name) =>
      html`<a href="${href('/', { range: name, live })}" ${name === range && html`aria-current="true"`}>${name}</a>`,
  );
  return {
    title: 'Overview',
    refreshSeconds: live ? 5 : undefined,
    body: html`<div class="title">
        <h1>Overview</h1>
        <span>As of ${time(status.at)}. <a href="${href('/', { range, live: live ? undefined : 'on' })}">${live ? 'Stop refreshing' : 'Keep refreshing'}</a></span>
      </div>
      ${tiles(status, spans, spanMs)}
      <section class="card">
        <div class="title"><h2>Operations by arrival, and where they stand now</h2><nav class="ranges" aria-label="Time range">${ranges}</nav></div>
        ${chart(spans)}
      </section>
      <section class="card"><h2>Workflows</h2>${workflows(visit, status)}</section>
      ${status.pauses.length > 0 && html`<section class="card"><h2>Paused</h2>${pauses(visit, status)}</section>`}
      ${status.outbox.length > 0 && html`<section class="card"><h2>Outbox</h2>${outbox(status)}</section>`}
      <section class="card"><h2>Live workers</h2>${workers(status)}</section>`,
  };
}

function tiles({ at, needsPerson, outbox, workers }: Status, spans: readonly Arrivals[], spanMs: number): Html {
  const waiting = needsPerson.reduce((sum, { count }) => sum + count, 0);
  const oldest = needsPerson[0] && `oldest ${ago(at.getTime() - needsPerson[0].since.getTime())}`;
  const { done = 0, open = 0, failed = 0 } = spans.at(-2) ?? {};
  const tile = (value: string, name: string, note: Content): Html =>
    html`<b>${value}</b><span>${name}</span><small>${note}</small>`;
  return html`<div class="tiles">
    <a class="card ${waiting > 0 && 'warn'}" href="/waiting">${tile(number(waiting) + (needsPerson.some(({ atLeast }) => atLeast) ? '+' : ''), 'need a person', oldest ?? 'all clear')}</a>
    <div class="card">${tile(number((1000 * (done + open + failed)) / spanMs), 'operations a second', `over the last full bar, ${ago(spanMs)}`)}</div>
    <div class="card">${tile(ago(Math.max(0, ...outbox.map(({ lagMs }) => lagMs))), 'outbox lag', 'oldest unconfirmed entry')}</div>
    <div class="card ${workers.length === 0 && 'bad'}">${tile(number(workers.length), 'live workers', 'heard from in the last 20s')}</div>
  </div>`;
}

function workflows(visit: Visit, { at, workflows: all, pauses: paused }: Status): Html {
  if (all.length === 0)
    return empty('The ledger has no operations yet. They appear here when a worker takes its first message.');
  const states = OPERATION_STATES.filter((state) => all.some(({ counts }) => counts[state]));
  const rows = all.map(({ workflow, counts, compensated, atLeast, oldestOpen }) => [
    html`<a href="${href('/operations', { workflow })}">${workflow}</a>`,
    ...states.map((state) => {
      const count = counts[state];
      return count === undefined
        ? html`<small>0${atLeast && '+'}</small>`
        : html`<a href="${href('/operations', { workflow, state })}">${number(count)}${atLeast && '+'}</a>${state === 'terminal-failure' && compensated !== undefined && html` <small>${number(compensated)} compensated</small>`}`;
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

function pauses(visit: Visit, status: Status): Html {
  const rows = status.pauses.map(({ kind, name, since, by, reason }) => [
    `${kind} ${name}`,
    time(since),
    by,
    reason,
    decision(visit, {
      to: href('/resume', { [kind]: name }),
      button: 'Resume',
      warning: 'Workers take its messages again.',
    }),
  ]);
  return table(['What', 'Since', 'By', 'Reason', 'Intake'], rows);
}

function outbox(status: Status): Html {
  const rows = status.outbox.map(({ destination, pending, blocked, atLeast, lagMs, unrelayed }) => [
    html`${destination} ${unrelayed && badge('unrelayed')}`,
    number(pending) + (atLeast ? '+' : ''),
    number(blocked),
    ago(lagMs),
  ]);
  return table(['Destination', 'Pending', 'Blocked', 'Lag'], rows);
}

function workers(status: Status): Html {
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
