import type { Attention } from '../ports/ledger/overview.ts';

const REFUSED = 'Nothing was run. Mend the handler and redrive it, edit it, or discard it.';

const UNCLAIMED = 'No worker will take it up. Read its reason, then redrive it or discard it.';

/** What each cause that waits for a person means, and what to do. */
export const ADVICE: Readonly<Record<Attention['needsPerson'][number]['cause'], string>> = {
  indeterminate: 'A call to a provider got no answer, so its effect may exist. Ask the provider, then resolve it.',
  unrecorded: 'The outside effect exists, and its local record keeps failing. Mend that and redrive, or abandon it.',
  'terminal-failure': 'Its attempts are spent, or it failed for good. Mend the cause and redrive it, or discard it.',
  conflict:
    'Its key was first used with another payload. Discard it, redrive it separately if both were meant, or let it replace a first one that failed.',
  'retention-gap':
    'It may have run before, with evidence that is pruned or under a former name. Check your own records, then redrive it, or say that it was done already.',
  'unknown-fingerprint-version': 'Add the old version to fingerprint.previous, then redrive.',
  malformed: `Its body cannot be decoded. ${REFUSED}`,
  oversized: `It is past a limit. ${REFUSED}`,
  invalid: `It does not match the schema. ${REFUSED}`,
  'no-key': `It has no usable key. ${REFUSED}`,
  'unsupported-version': `The handler does not accept its version. ${REFUSED}`,
  unrouted:
    'The deployed code has no handler for it, or for the operation that it belongs to. Deploy one and redrive it, move the operation to its new name, or discard it.',
  unpublished: 'Its transaction committed, but a message that it added to the outbox was discarded. Discard it too.',
  unserved: "No live worker's code takes it up. Start one, move it to its new name, or return it to its broker.",
  overdue:
    'It has waited for a worker for over 15 minutes, or the database refuses a statement for it. Read its reason, and check that the workers keep up and can read it.',
  stalled:
    'A live consumer has stalled, or the database refuses one of its statements. Its state says which. Restart a stalled worker, or mend the database.',
  unrelayed:
    'No live worker publishes to its destination. Give a worker that destination, or see in its health why the database refuses it.',
  'lost-commits':
    'What was committed in that span may be gone. Stop the workers, send again what was acknowledged in it, and run `quittance declare-loss`, so that no new copy repeats an outside call. Then dismiss this.',
  contradiction:
    "A provider's answer contradicts what was concluded, so an effect may be doubled, or exist although its failure was compensated. Check it, then dismiss this.",
  'late-write': 'A handler wrote after its commit, so part of its effect is missing. Mend both, then dismiss this.',
  'no-message':
    'The operation is open, and nobody is known to have its message. Send the message again, or dismiss this.',
  'codec-unavailable': 'Its codec kept failing. Mend that or what it fetches from, then redrive it.',
  unreadable: "It cannot be decrypted. Mend the ledger's encryption, then redrive it.",
  'wrong-shard':
    'Nothing was run, since shardOf does not lead to the shard that its tenant is placed on. Mend shardOf and redrive it, or if the tenant has moved, say so with `quittance place`.',
  'shard-down': 'A shard does not answer, and its messages wait. Bring that shard back.',
  retry: UNCLAIMED,
  busy: UNCLAIMED,
  'near-limit': UNCLAIMED,
  follower: UNCLAIMED,
  handoff: UNCLAIMED,
  pending: UNCLAIMED,
  blocked:
    'A broker will not take this outbox entry, or the database will not record its send, and its ordering key waits. Read its reason, then mend that and redrive it, or discard it.',
};
