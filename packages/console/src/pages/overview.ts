import { type Arrivals, ago, type Status } from '@quittance/core';
import { type Content, type Html, href, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { chart } from './chart.ts';
import { pauses, pendingAndCompensated, rebuilds } from './ongoing.ts';
import { causes, lag, outbox, workers, workflows } from './overview-tables.ts';
import { amount, card, number, time } from './parts.ts';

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
      ${status.needsPerson.length > 0 && card('What waits for a person', causes(status), 'warn')}
      ${pauses(visit, status)}${rebuilds(visit, status)}
      <section class="card">
        <div class="title"><h2>Operations by arrival, and where they stand now</h2><nav class="ranges" aria-label="Time range">${ranges}</nav></div>
        ${chart(spans)}
      </section>
      ${card('Workflows', workflows(visit, status))}
      ${pendingAndCompensated(status)}
      ${status.lag && html`<section class="card" id="lag"><h2>Lag</h2>${lag(status)}</section>`}
      ${status.outbox.length > 0 && card('Outbox', outbox(status))}
      <section class="card" id="workers"><h2>Live workers</h2>${workers(status)}</section>`,
  };
}

function tiles({ at, needsPerson, outbox, workers, lag }: Status, spans: readonly Arrivals[], spanMs: number): Html {
  const waiting = needsPerson.reduce((sum, { count }) => sum + count, 0);
  const atLeast = needsPerson.some((group) => group.atLeast);
  const oldest = needsPerson[0] && `oldest ${ago(at.getTime() - needsPerson[0].since.getTime())}`;
  const { done = 0, open = 0, failed = 0, estimated } = spans.at(-2) ?? {};
  const behind = lag?.flatMap(({ messages }) => messages ?? []) ?? [];
  const totalBehind = behind.reduce((sum, count) => sum + count, 0);
  const lagged = behind.length === 0 ? 'unknown' : amount(totalBehind, behind.length !== lag?.length);
  const tile = (value: string, name: string, note: Content): Html =>
    html`<b>${value}</b><span>${name}</span><small>${note}</small>`;
  return html`<div class="tiles">
    <a class="card ${waiting > 0 && 'warn'}" href="/waiting">${tile(amount(waiting, atLeast), 'need a person', oldest ?? 'all clear')}</a>
    <div class="card">${tile(number((1000 * (done + open + failed)) / spanMs), 'operations a second', `${estimated ? 'estimated ' : ''}over the last full bar, ${ago(spanMs)}`)}</div>
    ${lag && html`<a class="card" href="#lag">${tile(lagged, 'messages behind', 'still at the brokers')}</a>`}
    <div class="card">${tile(ago(Math.max(0, ...outbox.map(({ lagMs }) => lagMs))), 'outbox lag', 'oldest unconfirmed entry')}</div>
    <div class="card ${workers.length === 0 && 'bad'}">${tile(number(workers.length), 'live workers', 'heard from in the last 20s')}</div>
  </div>`;
}
