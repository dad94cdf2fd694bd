import { type Evidence, type Holder, momentsOf } from '@quittance/core';
import { type Html, html } from '../html.ts';

const LANES: readonly Holder[] = ['broker', 'worker', 'provider', 'custody', 'person', 'done'];

function middleOf(lane: Holder): string {
  return `${((100 * (LANES.indexOf(lane) + 0.5)) / LANES.length).toFixed(1)}%`;
}

/** The timeline, with a line that passes from lane to lane as the responsibility does. */
export function chain(evidence: Evidence): Html {
  const moments = momentsOf(evidence);
  let holder: Holder = 'broker';
  const steps = moments.map(({ at, to = holder, onlyMoves, reopens, text }, index) => {
    const from = holder;
    const stays = (from === 'done' && !reopens) || (from === 'person' && onlyMoves);
    holder = stays ? from : to;
    const [start, x] = [middleOf(index === 0 ? holder : from), middleOf(holder)];
    return html`<li>
      <svg role="img" aria-label="${holder}">
        ${LANES.map((lane) => html`<line class="lane" x1="${middleOf(lane)}" x2="${middleOf(lane)}" y1="0" y2="100%"/>`)}
        ${index > 0 && html`<line x1="${start}" x2="${start}" y1="0" y2="50%"/><line x1="${start}" x2="${x}" y1="50%" y2="50%"/>`}
        ${index < moments.length - 1 && html`<line x1="${x}" x2="${x}" y1="50%" y2="100%"/>`}
        <circle class="${holder}" cx="${x}" cy="50%" r="6"/>
      </svg>
      <time datetime="${at.toISOString()}" title="${at.toISOString()}">${at.toISOString().slice(5, 23).replace('T', ' ')}</time>
      <strong class="holder" aria-hidden="true">${holder}</strong>
      <span>${text}</span>
    </li>`;
  });
  return html`<div class="scroll"><div class="lanes" aria-hidden="true">${LANES.map((lane) => html`<span>${lane}</span>`)}</div><ol class="chain">${steps}</ol></div>`;
}
