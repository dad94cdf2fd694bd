import { type Answer, RELATIONS, type Related } from '@quittance/core';
import { type Content, type Html, html } from '../html.ts';
import { workflowAndLink } from './parts.ts';

const TONES: Readonly<Record<Answer['verdict'], string | undefined>> = {
  done: 'good',
  'not-done': 'bad',
  'not-known': 'warn',
  skipped: undefined,
};

/** A yes that comes with a caution is not green. */
export function answerCard({ verdict, headline, cautions }: Answer, rest: Content): Html {
  const tone = verdict === 'done' && cautions.length > 0 ? 'warn' : TONES[verdict];
  return html`<section class="card answer ${tone}" aria-label="Answer">
    <p class="headline">${headline}</p>
    ${cautions.length > 0 && html`<ul>${cautions.map((line) => html`<li>${line}</li>`)}</ul>`}
    ${rest}
  </section>`;
}

/** The other steps of an operation's message, and what was run separately from it. */
export function relatedLinks(related: readonly Related[] = []): Content {
  const links = related.map(
    (other) => html`<dt>${RELATIONS[other.relation]}</dt>
      <dd>${workflowAndLink(other)} <small>${other.answer.headline}</small></dd>`,
  );
  return links.length > 0 && html`<dl>${links}</dl>`;
}
