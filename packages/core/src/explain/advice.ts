import type { CustodyCause } from '../ports/ledger/custody.ts';

const REFUSED = 'Nothing was run. Mend the handler and redrive it, or discard it.';

/** What each cause that waits for a person means, and what to do. */
export const ADVICE: Readonly<Partial<Record<CustodyCause | 'blocked', string>>> = {
  indeterminate: 'A call to a provider got no answer, so its effect may exist. Ask the provider, then resolve it.',
  unrecorded: 'The outside effect exists, and its local record keeps failing. Mend that, then redrive.',
  'terminal-failure': 'Its attempts are spent, or it failed for good. Mend the cause and redrive it, or discard it.',
  conflict: 'Its key was first used with another payload. Discard it, or redrive it separately if both were meant.',
  'retention-gap':
    'It may have run before its evidence was pruned. Check your own records, then discard or redrive it.',
  'unknown-fingerprint-version': 'Add the old version to fingerprint.previous, then redrive.',
  malformed: `Its body cannot be decoded. ${REFUSED}`,
  oversized: `It is past a limit. ${REFUSED}`,
  invalid: `It does not match the schema. ${REFUSED}`,
  'no-key': `It has no usable key. ${REFUSED}`,
  'unsupported-version': `The handler does not accept its version. ${REFUSED}`,
  unrouted: `Its route has no handler for its type. ${REFUSED}`,
  'codec-unavailable': 'Its codec kept failing. Mend that or what it fetches from, then redrive it.',
  blocked:
    'A broker will not take this outbox entry, and its ordering key waits. Mend that and redrive it, or discard it.',
};
