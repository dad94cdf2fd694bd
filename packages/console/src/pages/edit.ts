import { type Correction, type CustodyEntry, type Draft, MOST_EDIT_BYTES } from '@quittance/core';
import { asTyped } from '../bodies.ts';
import { differenceOf } from '../difference.ts';
import { type Content, type Html, href, html, verbatim } from '../html.ts';
import type { Visit } from '../visit.ts';
import { differenceView } from './conflict.ts';
import { decision, type FormState, faultOf, REFUSAL_ID } from './decision.ts';
import { messageLink, time } from './parts.ts';

const WARNING =
  'A worker reads the new body first. If it is valid and keeps its key, it takes the place of this one, and runs.';

/** The bodies of a message and of its edit. Each is absent where it may not be shown, or there is none. */
export interface Bodies {
  readonly held: Uint8Array | null | undefined;
  readonly edited: Uint8Array | undefined;
}

export function draftPart({ by, at, from, reason, refusal }: Draft, { held, edited }: Bodies): Html {
  const what = from === undefined ? 'An edit' : html`A replacement by ${messageLink(from)}`;
  return html`<section class="card ${refusal !== undefined && 'bad'}">
    <h2>${refusal === undefined ? 'A correction waits for a worker' : 'A correction was refused'}</h2>
    ${refusal !== undefined && html`<p>${refusal} The message is as it was.</p>`}
    <p>${what}, from <bdi>${by}</bdi> at ${time(at)}: <bdi>${reason}</bdi></p>
    ${held !== undefined && edited && differenceView(differenceOf(held, edited))}
  </section>`;
}

/** The field starts from an edit that was refused, so that it need not be typed again. */
export function editForms(
  visit: Visit,
  { custodyId: id }: CustodyEntry,
  { version }: Correction,
  bodies: Bodies,
): Content {
  const typed = asTyped(bodies.edited ?? bodies.held ?? null);
  const text = (form: FormState): Html =>
    // A browser drops one line end after the opening tag.
    html`<label>Body <textarea name="body" rows="12" spellcheck="false" autocapitalize="off" ${faultOf(form, 'body')}>
${verbatim(form.typed.get('body') ?? typed?.text ?? '')}</textarea></label>`;
  const file = (form: FormState): Html =>
    html`<label>The new body, of at most ${MOST_EDIT_BYTES / 2 ** 20} MiB <input type="file" name="body" required ${faultOf(form, 'body')}></label>`;
  return [
    typed &&
      decision(visit, {
        to: href('/edit', { id, version, lineEnd: typed.lineEnd }),
        button: 'Edit',
        warning: WARNING,
        fields: text,
      }),
    decision(visit, {
      to: href('/edit', { id, version }),
      button: 'Edit by file',
      warning: `The file is taken byte for byte, so compress or encode it as the body was. ${WARNING}`,
      fields: file,
      hasFile: true,
    }),
  ];
}

/** Keeps the text of a refused edit where the page no longer has its form, as after another person's edit. */
export function unplacedEdit({ refused }: Visit, page: Content): Content {
  const text = refused?.typed.get('body');
  if (!text || html`${page}`.text.includes(`id="${REFUSAL_ID}"`)) return false;
  return html`<section class="card"><label>What you typed <textarea rows="12" readonly>
${verbatim(text)}</textarea></label></section>`;
}
