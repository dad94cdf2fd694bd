import { checkBinding, type Reading, unservedTerms } from '../custody/binding.ts';
import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { readOperation } from '../delivery/read-operation.ts';
import type { Step } from '../delivery/step.ts';
import { nameOf } from '../explain/words.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';
import type { BoundOperation } from '../ports/ledger/operation.ts';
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
    readings.push({
      workflow: step.handler.policy.workflow,
      identity: read instanceof Refusal ? undefined : read.identity,
    });
  }
  return termsIfMissed(inFlight, inFlight.bound, readings);
}

/** Gives terms if these readings would not come to the operations that the message is bound to. */
export function termsIfMissed(
  inFlight: InFlight,
  bound: readonly BoundOperation[],
  readings: readonly Reading[],
): CustodyTerms | undefined {
  const missed = checkBinding(bound, readings);
  if (!missed) return undefined;
  const names = readings.map(({ workflow, identity }) => (identity ? nameOf(identity) : workflow));
  const why = names.length > 0 ? `reads it as ${names.join(', then ')}` : 'has no handler for it';
  return unservedTerms(inFlight, missed, `the deployed code ${why}`);
}
