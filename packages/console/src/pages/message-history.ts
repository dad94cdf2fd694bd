import { attribution, verbOf } from '@quittance/core';
import { type Content, html } from '../html.ts';
import { Refusal } from '../refusal.ts';
import type { View, Visit } from '../visit.ts';
import { activityTable } from './activity.ts';
import { badge, card, facts, workflowAndLink } from './parts.ts';

/** What people have decided about a message, if anything. */
export async function messageHistory({ ledger }: Visit, custodyId: string): Promise<Content> {
  const records = await ledger.actions({ custodyId });
  return records.length > 0 && card('Decisions', activityTable(records));
}

/** The page of a message that has left custody. Only a decision about it leaves a record under its number. */
export async function departedMessage(visit: Visit, custodyId: string): Promise<View> {
  const last = (await visit.ledger.actions({ custodyId })).find(({ done, messages }) => done || messages);
  if (!last)
    throw new Refusal(
      404,
      'This message is not in custody, and nobody has decided anything about it. It may have succeeded.',
    );
  const held = last.messages?.find((each) => each.custodyId === custodyId);
  const ended = last.action === 'discard' || last.action === 'return';
  return {
    title: `Message ${custodyId}`,
    body: html`<h1>Message ${custodyId} ${badge(ended ? verbOf(last) : 'left custody')}</h1>
      <section class="card">
        <p>It was ${verbOf(last)} ${attribution(last)}. ${ended ? 'Custody no longer has it.' : 'It has left custody since.'}</p>
        ${facts({
          'Was held as': held?.cause,
          Operation: held?.operation && workflowAndLink(held.operation),
          Consumer: held?.consumer,
          'Message id': held?.messageId,
        })}
      </section>
      ${await messageHistory(visit, custodyId)}`,
  };
}
