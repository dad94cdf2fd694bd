import type { DeliveryEvidence } from '../ports/ledger/evidence.ts';
import type { OperationRef } from '../ports/ledger/intervention.ts';
import type { Relative } from '../ports/ledger/search.ts';
import { printable, quoted } from '../privacy/printable.ts';

export function nameOf({ workflow, key, tenant }: OperationRef): string {
  return `${printable(workflow)} ${quoted(key)}${tenant ? ` of tenant ${quoted(tenant)}` : ''}`;
}

/** Enough of a hash to tell it from the others. `--json` has all of it. */
export function short(hash: string): string {
  return printable(hash.slice(0, 12));
}

export function because(reason: string | undefined): string {
  return reason === undefined ? '' : `: ${quoted(reason)}`;
}

export function messageName(messageId: string | undefined): string {
  return messageId ? `message ${quoted(messageId)}` : 'a message with no id';
}

export const RELATIONS: Readonly<Record<Relative['relation'], string>> = {
  'earlier-step': 'Earlier step',
  'later-step': 'Later step',
  'separate-run': 'Run separately',
  original: 'First use of its key',
};

/** A moment to the minute, as a person would say it. */
export function atTime(at: Date): string {
  const utc = at.toUTCString();
  return `at ${utc.slice(17, 22)} UTC on ${utc.slice(5, 16).replace(/^0/, '')}`;
}

/** Deliveries are numbered from 1 in the order they arrived. */
export function deliveryName(delivery: DeliveryEvidence, all: readonly DeliveryEvidence[]): string {
  return `delivery ${all.indexOf(delivery) + 1}`;
}

/** A length of time in its two largest units, for reading. */
export function ago(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const parts = [
    [seconds / 86_400, 'd'],
    [(seconds / 3600) % 24, 'h'],
    [(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  const first = parts.findIndex(([amount]) => amount >= 1);
  return parts
    .slice(first, first < 0 ? undefined : first + 2)
    .map(([amount, unit]) => `${Math.floor(amount)}${unit}`)
    .join(' ');
}
