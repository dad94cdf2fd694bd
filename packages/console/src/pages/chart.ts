import type { Arrivals } from '@quittance/core';
import { type Html, html } from '../html.ts';
import { empty, number, time } from './parts.ts';

const SERIES = [
  ['failed', 'failed for good'],
  ['open', 'still open'],
  ['done', 'done'],
] as const;

/** A bar for each span, split by where its operations stand now. */
export function chart(spans: readonly Arrivals[]): Html {
  const totalOf = ({ done, open, failed }: Arrivals): number => done + open + failed;
  const most = Math.max(...spans.map(totalOf));
  if (most === 0) return empty('No operation arrived in this time.');
  const about = spans.some(({ estimated }) => estimated) ? 'about ' : '';
  const bars = spans.map((span, index) => {
    let top = 100;
    const parts = SERIES.filter(([name]) => span[name] > 0).map(([name]) => {
      // One failure among thousands must still show.
      const height = Math.max(1.5, (97 * span[name]) / most);
      top -= height;
      return html`<rect class="${name}" x="${index + 0.1}" y="${top.toFixed(2)}" width="0.8" height="${height.toFixed(2)}"/>`;
    });
    const said = SERIES.map(([name, words]) => `${number(span[name])} ${words}`).join(', ');
    return html`<g><title>${span.at.toISOString().slice(0, 16).replace('T', ' ')}: ${about}${said}</title>${parts}</g>`;
  });
  const sums = SERIES.map(([name, words]) => ({
    name,
    text: `${about}${number(spans.reduce((sum, span) => sum + span[name], 0))} ${words}`,
  })).reverse();
  return html`<figure>
    <small>${number(most)}${about && ', estimated from a sample'}</small>
    <svg viewBox="0 0 ${spans.length} 100" preserveAspectRatio="none" role="img" aria-label="${sums.map(({ text }) => text).join(', ')}">${bars}</svg>
    <figcaption>
      <span>${spans[0] && time(spans[0].at)}</span>
      <span>${sums.map(({ name, text }) => html`<span class="legend ${name}">${text}</span>`)}</span>
      <span>now</span>
    </figcaption>
  </figure>`;
}
