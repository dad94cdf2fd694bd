import type { Evidence } from '../ports/ledger/evidence.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { messageName } from './words.ts';

/** Says where the payload came from that an operation's conflicts differ from. The evidence has no body to show. */
export function firstMessageOf({ deliveries, history }: Evidence): string {
  const first = deliveries.find(({ via }) => via === 'broker') ?? deliveries[0];
  const came = first
    ? `The first payload came in ${messageName(first.messageId)}, which ${quoted(first.consumer)} received from ` +
      `${printable(first.scope.broker)} at ${first.receivedAt.toISOString()}.`
    : 'The ledger has no record of the first message.';
  const replaced = history.findLast(({ kind }) => kind === 'replaced');
  if (!replaced) return came;
  return `${came} ${quoted(replaced.by ?? '')} replaced that payload at ${replaced.at.toISOString()}, so a copy of it is now a conflict too.`;
}
