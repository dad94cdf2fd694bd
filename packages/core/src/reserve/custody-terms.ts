import { dueForAnotherWorker, unservedTerms } from '../custody/binding.ts';
import type { Operation } from '../delivery/operation.ts';
import { nameOf } from '../explain/words.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import { hasOpenEffect, type Identity, isSameOperation, type OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Gap } from '../ports/ledger/store.ts';
import { storable } from '../privacy/text.ts';
import type { Decision } from './decide.ts';
import { REFUSED_TERMS } from './refused.ts';

/** How long to leave a relay before asking again whether it has published. */
const RELAY_MS = 10_000;

const PRUNED = 'Its evidence may have been pruned, so it may have run already';

const GAPS: Readonly<Record<Extract<Gap, string>, string>> = {
  tombstone: PRUNED,
  watermark: PRUNED,
  'pruned-failure': 'Its evidence was pruned after it had failed for good and its message had been given up',
  'pruned-ending': 'Its evidence was pruned after it had skipped the rest of its list, so it should not run again',
  'pruned-compensation': 'Its evidence was pruned after it had been compensated, so it should not run again',
  'former-name':
    'Earlier code had the same key and payload under another tenant or workflow, so it may have run already',
  'tenantless-import': 'Its key was imported with no tenant, so it may have run already',
  erased: 'Its key was erased, so it may have run already',
};

export type HandoverCause = Extract<Decision, { cause: unknown }>['cause'];

/** Says why a message goes into custody, and whether workers or a person take it from there. */
export function handoverTerms(
  cause: HandoverCause,
  operation: Operation,
  snapshot: OperationSnapshot | undefined,
): CustodyTerms {
  const { inFlight, handler, identity } = operation;
  if (isGap(cause)) {
    // What this delivery has seen open was not pruned, and is no other message's work. It has been moved.
    const seen = [...inFlight.bound.filter(({ finished }) => !finished), ...inFlight.operations];
    const moved = seen.find((each) => isSameOperation(each.identity, identity));
    if (moved) return unservedTerms(inFlight, moved, 'that has just been moved');
    const reason = storable(gapReason(cause, identity));
    return { cause: 'retention-gap', reason, gapIn: identity.workflow, gapFor: identity, holdsFollowers: false };
  }
  const openEffect = snapshot !== undefined && hasOpenEffect(snapshot) && snapshot.state !== 'terminal-failure';
  if (snapshot && cause === 'other-kind') {
    return unservedTerms(inFlight, snapshot, `that has an outside call, and its handler is now ${handler.kind}`);
  }
  if (
    openEffect &&
    cause === 'conflict' &&
    inFlight.bound.some(({ operationId }) => operationId === snapshot.operationId)
  ) {
    return unservedTerms(inFlight, snapshot, 'its fingerprint has changed with no new fingerprint.version');
  }
  // Until this message's effect is known and recorded, none that follows it may. Nor may a deploy let one pass it.
  const isOpen = snapshot?.state === 'received' || snapshot?.state === 'reserved';
  const awaitsCode = isOpen && (cause === 'retired-version' || cause === 'newer-version');
  const holdsFollowers = (openEffect && cause !== 'conflict') || awaitsCode || cause === 'refused';
  return { ...causeOf(cause, operation, snapshot), holdsFollowers, operationId: snapshot?.operationId };
}

function isGap(cause: HandoverCause): cause is Gap {
  return typeof cause === 'object' || cause in GAPS;
}

function gapReason(gap: Gap, { workflow, key }: Identity): string {
  const name = gap === 'erased' ? workflow : `${workflow} ${JSON.stringify(key)}`;
  if (typeof gap === 'string') return `${GAPS[gap]}: ${name}.`;
  const former = `It may be the same work as ${nameOf(gap.identity)}`;
  return gap.unfinished
    ? `${former}, which is unfinished and may yet have its effect. No redrive runs it as ${workflow} until that has ended, or has its new name from quittance move.`
    : `${former}, so it may have run already. Before a redrive runs it as ${workflow}, see quittance explain and quittance move.`;
}

function causeOf(
  cause: Exclude<HandoverCause, Gap>,
  { fingerprint, inFlight }: Operation,
  snapshot: OperationSnapshot | undefined,
): Pick<CustodyTerms, 'cause' | 'reason' | 'dueInMs' | 'releasesKey'> {
  const stored = `Its operation was fingerprinted under version ${snapshot?.fingerprint.version}`;
  switch (cause) {
    case 'conflict':
      return { cause, reason: 'Its key was first used with a different payload.' };
    case 'terminal-failure':
      return {
        cause,
        reason: storable(
          `${snapshot?.failure?.committed ? 'Its onFailure has committed. ' : ''}${snapshot?.reason ?? 'Its operation failed for good.'}`,
        ),
      };
    case 'retired-version':
      return {
        cause: 'unknown-fingerprint-version',
        reason: `${stored}. Add that version to fingerprint.previous, then redrive.`,
      };
    case 'newer-version':
      return {
        cause: 'unknown-fingerprint-version',
        reason: `${stored}, and this worker has ${fingerprint.version}. It waits for a newer worker.`,
        dueInMs: dueForAnotherWorker(inFlight, 'unknown-fingerprint-version'),
      };
    case 'reconciling':
      return {
        cause: snapshot?.calls?.pending ? 'pending' : 'indeterminate',
        reason: snapshot?.reason ?? 'A call has no result.',
        dueInMs: snapshot?.waitMs ?? 0,
      };
    case 'other-kind':
    case 'review':
      return {
        cause: snapshot?.calls?.effectId === undefined ? 'indeterminate' : 'unrecorded',
        reason: snapshot?.reason ?? 'A call has no result.',
      };
    case 'unpublished':
      return { cause, reason: 'A message that it added to the outbox is not yet confirmed.', dueInMs: RELAY_MS };
    case 'publication-discarded':
      return {
        cause: 'unpublished',
        reason: 'A message that it added to the outbox was discarded, with no confirmation on record.',
      };
    case 'follower':
      return { cause, reason: 'An earlier message of its ordering key is in custody.', dueInMs: 0 };
    case 'busy':
      return { cause, reason: 'Another worker is running its operation.', dueInMs: snapshot?.waitMs ?? 0 };
    case 'refused':
      return REFUSED_TERMS;
    case 'deferred':
    case 'retry':
      return {
        cause: 'retry',
        reason: snapshot?.reason ?? 'It waits for a retry.',
        dueInMs: snapshot?.waitMs ?? 0,
        releasesKey: snapshot?.deferral?.releasesKey,
      };
  }
}
