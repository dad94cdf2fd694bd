import { checkBinding, checkObstacles, type Reading, refusedReading, unservedTerms } from '../custody/binding.ts';
import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import type { Operation } from '../delivery/operation.ts';
import { readOperation } from '../delivery/read-operation.ts';
import { payloadFor } from '../delivery/read-payload.ts';
import type { Step } from '../delivery/step.ts';
import { nameOf } from '../explain/words.ts';
import { knownFingerprints } from '../identify/fingerprint.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import { type BoundOperation, isSameOperation } from '../ports/ledger/operation.ts';
import type { ConsumerParts } from './consumer-parts.ts';

/** Whether a message is about to be run from the broker, and may not be new. A custody row comes with its binding. */
export function mayHaveRun({ row, isFirst, cancelled }: InFlight, { config }: ConsumerParts): boolean {
  return !row && !isFirst && !cancelled && config.ackAfter !== 'handoff';
}

/** Learns which operations the message is bound to, as when its worker died before it could be stored. */
export async function bind(inFlight: InFlight, { ledger }: ConsumerParts): Promise<void> {
  const { delivery: message, arrival } = inFlight;
  const found = await ledger.bindings.add({ consumer: arrival.consumer, message });
  const stored = inFlight.row?.bound.filter(
    ({ operationId }) => !found.some((each) => each.operationId === operationId),
  );
  inFlight.bind([...found, ...(stored ?? [])]);
}

/** Reads every step before any of them runs. Gives terms if they would not come to the message's own operations. */
export async function termsIfUnserved(
  inFlight: InFlight,
  steps: readonly Step[],
  parts: ConsumerParts,
): Promise<CustodyTerms | undefined> {
  const readings: Reading[] = [];
  for (const step of steps) {
    const read = await readOperation(inFlight, step, parts);
    const { workflow } = step.handler.policy;
    if (read instanceof Refusal) readings.push(refusedReading(workflow, read.reason));
    else readings.push({ workflow, identity: read.identity, obstacle: await obstacleTo(read, parts) });
  }
  return termsIfMissed(inFlight, inFlight.bound, readings);
}

/** What `decide` would find at this step's turn that only other code can mend, if the message is bound to its operation. */
async function obstacleTo(operation: Operation, parts: ConsumerParts): Promise<string | undefined> {
  const { inFlight, identity, handler, fingerprint } = operation;
  const bound = inFlight.bound.find((each) => isSameOperation(each.identity, identity));
  if (!bound?.fingerprint) return undefined;
  const { fingerprint: stored, hasOpenEffect } = bound;
  if (!handler.policy.fingerprint.picks.has(stored.version)) {
    return `${identity.workflow} was fingerprinted under version ${stored.version}, which the deployed code lacks`;
  }
  if (!hasOpenEffect) return undefined;
  if (handler.kind !== 'external') {
    return `${identity.workflow} has an outside call, and its handler is now ${handler.kind}`;
  }
  let ours = [fingerprint];
  if (stored.version !== fingerprint.version) {
    // Decoded afresh, since a schema may have changed the first copy.
    const sent = await payloadFor(handler, inFlight, parts);
    if (sent instanceof Refusal) return refusedReading(identity.workflow, sent.reason).obstacle;
    ours = knownFingerprints(handler.policy.fingerprint, sent.value);
  }
  if (ours.some(({ version, hash }) => version === stored.version && hash === stored.hash)) return undefined;
  return `the fingerprint of ${identity.workflow} has changed with no new fingerprint.version`;
}

/** Gives terms if these readings would not come to the operations that the message is bound to. */
export function termsIfMissed(
  inFlight: InFlight,
  bound: readonly BoundOperation[],
  readings: readonly Reading[],
): CustodyTerms | undefined {
  const missed = checkBinding(bound, readings);
  if (!missed) {
    const stopped = checkObstacles(bound, readings);
    return stopped && unservedTerms(inFlight, stopped.operation, stopped.obstacle);
  }
  const names = readings.map(({ workflow, identity }) => (identity ? nameOf(identity) : workflow));
  const why = names.length > 0 ? `reads it as ${names.join(', then ')}` : 'has no handler for it';
  return unservedTerms(inFlight, missed, `the deployed code ${why}`);
}
