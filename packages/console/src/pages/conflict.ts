import type { CustodyEntry } from '@quittance/core';
import { conflictOf } from '../conflict.ts';
import { type Content, type Html, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';
import { decision } from './decision.ts';
import { messageLink } from './parts.ts';

/** How a conflicting message differs from the first, or where that is to be found. Nothing for any other message. */
export async function conflictPart(visit: Visit, entry: CustodyEntry): Promise<Content> {
  const conflict = await conflictOf(visit.ledger, entry, visit.showBodies);
  if (!conflict) return false;
  const { first, firstCustodyId: id, difference } = conflict;
  if (id === undefined)
    return html`<p>${first} Custody does not hold it, so look for its body where it was sent from.</p>`;
  const held = messageLink(id);
  return difference
    ? html`<p>How message ${entry.custodyId} (+) differs from ${held} (-):</p>${differenceView(difference)}`
    : html`<p>${first} Custody holds it as ${held}. Start the console with --show-bodies to see what differs.</p>`;
}

export function differenceView(lines: readonly string[]): Html {
  const marked = (line: string): Html =>
    line.startsWith('-') ? html`<del>${line}</del>` : line.startsWith('+') ? html`<ins>${line}</ins>` : html`${line}`;
  return html`<pre class="difference">${lines.map((line) => html`${marked(line)}<br>`)}</pre>`;
}

/** Offered only where the conflicting message could take the place of a failure. */
export async function replaceForm(visit: Visit, entry: CustodyEntry): Promise<Content> {
  const correction = entry.cause === 'conflict' && (await visit.ledger['~store'].operating.correctionOf(entry));
  if (!correction || correction.notReplacing !== undefined) return false;
  return decision(visit, {
    to: href('/replace', { id: entry.custodyId }),
    button: 'Replace the failure',
    warning:
      'The first payload failed with no effect. This one runs in its place, under the same key, and the first never runs.',
  });
}
