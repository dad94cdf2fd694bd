import { ADVICE, type Attention, INCIDENT_CAUSES } from '@quittance/core';

type Cause = Attention['needsPerson'][number]['cause'];

/** The commands that settle a cause, where they are not `redrive` and `discard`. */
const COMMANDS: Partial<Record<Cause, string>> = {
  indeterminate: 'quittance resolve',
  unrecorded: 'quittance redrive, or quittance resolve --abandon',
  'retention-gap': 'quittance redrive --id <id>, with --already-done if it ran',
  conflict: 'quittance show, and then discard, redrive --separately or replace',
  unrouted: 'quittance redrive, move or discard',
  'wrong-shard': 'quittance place, or quittance redrive',
  unserved: 'quittance move, or quittance return <file>',
  'lost-commits': 'quittance dismiss',
  contradiction: 'quittance dismiss',
  'late-write': 'quittance dismiss',
  'no-message': 'quittance dismiss',
};

/** The command that lists what waits for this cause. */
export function listCommand(cause: Cause): string {
  if (cause === 'shard-down') return 'quittance doctor';
  if (cause === 'stalled') return 'quittance status';
  if (cause === 'blocked' || cause === 'unrelayed') return 'quittance list outbox';
  return `quittance list ${INCIDENT_CAUSES.some((each) => each === cause) ? 'incidents' : 'waiting'} --cause ${cause}`;
}

/** What to do about each of these causes, as a paragraph to follow a list. */
export function adviceLines(causes: readonly Cause[]): string[] {
  const lines = [...new Set(causes)].map((cause) => {
    const advice = `${cause}: ${ADVICE[cause]}`;
    return COMMANDS[cause] ? `${advice} Use: ${COMMANDS[cause]}` : advice;
  });
  return lines.length > 0 ? ['', ...lines] : [];
}
