import { Refusal } from '../decode/refusal.ts';
import { logFields, type Operation } from '../delivery/operation.ts';
import { type ReadParts, readPayload } from '../delivery/read-payload.ts';
import { operationGone, RefusedStatement } from '../errors.ts';
import { fingerprintOf } from '../identify/fingerprint.ts';
import type { Services } from '../ledger/services.ts';
import type { Fingerprint, OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Gap } from '../ports/ledger/store.ts';
import type { Admitting } from './admit.ts';
import { isRefunded } from './crashes.ts';
import { type Claimant, decide } from './decide.ts';
import type { Replays } from './replays.ts';

export type ReserveParts = ReadParts & Pick<Services, 'ledger' | 'log'> & { readonly replays: Replays };

export type Reserved =
  /** Where the operation stands, and what `decide` must know of this delivery. */
  | { readonly snapshot: OperationSnapshot; readonly claimant: Claimant }
  | { readonly notCreated: 'follower' | Gap }
  /** The database refuses the statement for this message. The snapshot is there if the operation could be read. */
  | { readonly refused: true; readonly snapshot: OperationSnapshot | undefined };

/** Waits for the delivery's arrival to be recorded, and reserves its operation if the decision table allows that. */
export async function reserve(
  operation: Operation,
  admitting: Admitting,
  { group, concurrency, awaitsPublication }: Pick<Claimant, 'group' | 'concurrency' | 'awaitsPublication'>,
  parts: ReserveParts,
): Promise<Reserved> {
  const { ledger, log } = parts;
  const { identity, fingerprint, handler } = operation;
  const { request } = admitting;
  const { owner } = request;
  const admitted = await admitting.admitted;
  if (admitted instanceof RefusedStatement) return { refused: true, snapshot: undefined };
  const { snapshot: seen, behindCustody, gap, afterAck } = admitted;
  if (!seen) return { notCreated: gap ?? 'follower' };
  if (afterAck && seen.receipt && handler.kind !== 'external') parts.replays.note(identity.workflow, afterAck);

  const isComparable = seen.imported || seen.fingerprint.version === fingerprint.version;
  const comparable = isComparable ? fingerprint : await fingerprintAs(seen.fingerprint, operation, parts);
  const payload = seen.imported ? 'same' : comparePayload(comparable, seen.fingerprint);
  const claimant: Claimant = {
    owner,
    payload,
    comparedWith: seen.fingerprint.hash,
    behindCustody,
    group,
    concurrency,
    awaitsPublication,
    maxAttempts: handler.policy.retry.attempts,
    makesCalls: handler.kind === 'external',
  };

  let snapshot = seen;
  const { next } = decide(seen, claimant);
  if (next === 'reserve') {
    const taken = await ledger.takeovers.add({ seen, request, alone: group === 1, refund: isRefunded(seen) });
    if (taken instanceof RefusedStatement) return { refused: true, snapshot: seen };
    if (!taken) throw operationGone();
    snapshot = taken;
    if (seen.owner !== undefined && snapshot.owner === owner) {
      log.warn({ ...logFields(operation), fence: snapshot.fence }, 'took over from an owner whose lease ran out');
    }
  } else if (next === 'exhaust') {
    const reason = `Attempt ${seen.attempts} ran alone and left no result: its worker died, froze or could not write to the ledger.`;
    snapshot = await ledger.writeUnlessRefused((store) =>
      store.exhaust(seen, reason, handler.onFailure !== undefined && !seen.failure && !seen.rebuild),
    );
  }
  return { snapshot, claimant };
}

/** The payload's fingerprint under a stored version, or its current one where that version is not known. */
async function fingerprintAs(
  { version }: Fingerprint,
  { handler, inFlight, fingerprint }: Operation,
  parts: ReadParts,
): Promise<Fingerprint> {
  // Decoded afresh, since a schema may have changed the first copy.
  const sent = await readPayload(inFlight, parts);
  if (sent instanceof Refusal) throw new Error(sent.reason);
  try {
    return fingerprintOf(handler.policy.fingerprint, sent.value, version) ?? fingerprint;
  } catch {
    // The stored version could read the first payload, so one that it cannot read is another.
    return { version, hash: '' };
  }
}

function comparePayload(ours: Fingerprint, stored: Fingerprint): Claimant['payload'] {
  if (stored.version === ours.version) return stored.hash === ours.hash ? 'same' : 'different';
  return stored.version > ours.version ? 'newer-version' : 'retired-version';
}
