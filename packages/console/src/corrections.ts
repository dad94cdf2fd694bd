import { digestOf, MOST_EDIT_BYTES } from '@quittance/core';
import { fromTyped } from './bodies.ts';
import { decide } from './decide.ts';
import { href } from './html.ts';
import { Refusal } from './refusal.ts';
import { type Download, type Files, interventionIn, type Visit } from './visit.ts';

/** Leaves room for the other fields, so that a file just above the limit is refused in its form. */
export const MOST_EDIT_FORM_BYTES: number = MOST_EDIT_BYTES + 1024 * 1024;

export async function exportBody(visit: Visit): Promise<Download> {
  const custodyId = messageWithBody(visit);
  const message = await visit.ledger['~store'].operating.message({ custodyId });
  if (!message?.body) throw new Refusal(404, message ? 'This message has no body.' : 'This message is not in custody.');
  return { filename: `message-${custodyId}.bin`, type: 'application/octet-stream', content: message.body };
}

export async function edit(visit: Visit, form: URLSearchParams, files: Files): Promise<string> {
  const { ledger, asked } = visit;
  const about = { custodyId: messageWithBody(visit) };
  const text = form.get('body');
  const body = text ? fromTyped({ text, lineEnd: asked('lineEnd') === 'crlf' ? 'crlf' : 'lf' }) : files.get('body');
  if (!body?.length) throw new Refusal(400, 'Give the new body. It is empty.', 'body');
  const change = { body, basedOn: asked('version'), ...interventionIn(form) };
  const terms = { digest: digestOf(body) };
  return decide(visit, { action: 'edit', terms, about, next: href('/message', { id: about.custodyId }) }, async () => {
    await ledger['~store'].operating.edit(about, change);
    return true;
  });
}

export async function replace(visit: Visit, form: URLSearchParams): Promise<string> {
  const about = { custodyId: visit.asked('id') ?? '' };
  const intervention = interventionIn(form);
  const next = href('/message', { id: about.custodyId });
  return decide(visit, { action: 'replace', about, next }, async () => {
    await visit.ledger['~store'].operating.replace(about, intervention);
    return true;
  });
}

function messageWithBody({ showBodies, asked }: Visit): string {
  if (!showBodies) throw new Refusal(403, 'Bodies are hidden. Start the console with --show-bodies to reach them.');
  return asked('id') ?? '';
}
