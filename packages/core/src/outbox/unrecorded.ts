import type { SendRecord } from '../ports/ledger/outbox.ts';

const REFUSES = 'The database refuses to record what became of it, or of an entry behind it on its key.';

/**
 * What to record for one line whose own records the database refuses. Its first entry waits for a person. The rest wait
 * behind that, even if they were confirmed, so that a redrive repeats them in order.
 */
export function blockedInstead(line: readonly SendRecord[]): SendRecord[] {
  return line.map((record, index): SendRecord => {
    const { id, kind } = record;
    const reason = kind === 'published' ? `The broker confirmed it. ${REFUSES}` : REFUSES;
    const sent = 'sent' in record ? record.sent : kind !== 'untouched';
    const mayHaveArrived = kind === 'published' || kind === 'unknown';
    if (index === 0) return { id, kind: 'blocked', reason, sent, mayHaveArrived };
    if (mayHaveArrived) return { id, kind: 'unknown', reason, delayMs: 0 };
    return kind === 'untouched' ? record : { id, kind: 'refused', reason, delayMs: 0, sent };
  });
}
