import { checkBinding } from '../custody/binding.ts';
import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { readOperation } from '../delivery/read-operation.ts';
import { payloadFor } from '../delivery/read-payload.ts';
import { stepsFor } from '../delivery/route.ts';
import { RefusedStatement } from '../errors.ts';
import { nameOf } from '../explain/words.ts';
import { knownFingerprints } from '../identify/fingerprint.ts';
import { inReadingSlot } from '../intake/acquire-slot.ts';
import type { ClaimedRow, DraftStep } from '../ports/ledger/custody.ts';
import { REFUSED_REASON } from '../ports/ledger/overview.ts';
import { storable } from '../privacy/text.ts';
import { trialFor } from '../reserve/crashes.ts';
import { type Outcome, RELEASE_NOW } from '../settle/outcome.ts';
import type { ConsumerParts } from './consumer-parts.ts';

type Read = { readonly steps: readonly DraftStep[] } | { readonly refusal: string };

const DEADLY: Read = { refusal: 'Workers have died or frozen while they held it.' };
const SKIPPED: Read = { refusal: 'Its route would skip it. Check its type, or discard it.' };

/**
 * Tells the ledger what a person's draft reads as, and runs no handler. The row is always given back: a draft that is
 * applied comes again as an ordinary message, and one that is refused must not go where dead letters go.
 */
export async function judgeDraft(inFlight: InFlight, row: ClaimedRow, parts: ConsumerParts): Promise<Outcome> {
  const read =
    trialFor(row.crashes) === 'none' ? await inReadingSlot(inFlight, parts, () => readDraft(inFlight, parts)) : DEADLY;
  // A cancellation may have cut its codec short.
  if (read && !inFlight.cancelled) {
    const { claim } = row;
    try {
      await parts.ledger.writeUnlessRefused(({ custody }) => custody.applyDraft({ claim, ...read }));
    } catch (error) {
      if (!(error instanceof RefusedStatement)) throw error;
      await parts.ledger.write(({ custody }) => custody.applyDraft({ claim, refusal: REFUSED_REASON }));
    }
  }
  return RELEASE_NOW;
}

async function readDraft(inFlight: InFlight, parts: ConsumerParts): Promise<Read> {
  const routed = await stepsFor(inFlight, parts);
  if (routed instanceof Refusal) return { refusal: routed.reason };
  const steps: DraftStep[] = [];
  for (const step of routed) {
    const { policy } = step.handler;
    const operation = await readOperation(inFlight, step, parts);
    if (operation instanceof Refusal) return { refusal: operation.reason };
    // Decoded afresh, since a schema may have changed the first copy.
    const sent = await payloadFor(step.handler, inFlight, parts);
    if (sent instanceof Refusal) return { refusal: sent.reason };
    const { identity, occurredAt, messageVersion } = operation;
    const fingerprints = knownFingerprints(policy.fingerprint, sent.value);
    steps.push({ ...identity, fingerprints, occurredAt, messageVersion });
  }

  const readings = steps.map((identity) => ({ workflow: identity.workflow, identity }));
  const missed = checkBinding(inFlight.bound, readings);
  if (!missed) return routed.every(({ handler }) => handler.policy.ignoresBody) ? SKIPPED : { steps };
  return { refusal: storable(`It no longer leads to ${nameOf(missed.identity)}. Keep its key, tenant and type.`) };
}
