import type { Identified } from '../identify/identify.ts';
import type { Admission } from '../ports/ledger/store.ts';
import { valuesOf } from '../privacy/message-values.ts';
import type { InFlight } from './in-flight.ts';
import type { Step } from './step.ts';

/** One handler's work on one delivery. */
export interface Operation extends Identified, Step {
  readonly inFlight: InFlight;
}

/** What the ledger needs to record the delivery's arrival, and to create the operation for `owner` if it is new. */
export function admissionOf(operation: Operation, owner: string, ahead = false): Admission {
  const { inFlight, identity, fingerprint, contract, occurredAt, messageVersion } = operation;
  const { lease, retentionMs, workflow } = operation.handler.policy;
  const { arrival, row, delivery } = inFlight;
  const earlier = inFlight.operations.flatMap((each) => (each.identity.workflow === workflow ? [] : each.operationId));
  const doneAlready = row?.doneIn.includes(workflow) ?? false;
  return {
    identity,
    fingerprint,
    arrival,
    request: { owner, leaseMs: lease.durationMs, contract, retentionMs },
    ahead,
    // Custody hands out only the first row of a key, so what comes from there has nothing ahead of it.
    orderingKey: row ? undefined : delivery.orderingKey,
    occurredAt,
    messageVersion,
    waivesGap: isGapWaived(operation),
    doneAlready,
    formerNames: operation.formerNames,
    follows: earlier.length > 0 ? { message: delivery, operationIds: earlier } : undefined,
  };
}

/** Whether a person has decided its retention gap, in either way. */
export function isGapWaived({ inFlight: { row }, handler }: Operation): boolean {
  const { workflow } = handler.policy;
  return row !== undefined && (row.doneIn.includes(workflow) || row.waivedIn.includes(workflow));
}

/** The fields that name an operation in the log. */
export function logFields({ identity, inFlight }: Operation): Record<string, unknown> {
  const { workflow, key, tenant } = identity;
  return { workflow, key, ...(tenant !== '' && { tenant }), messageId: inFlight.arrival.messageId };
}

/** Text about an operation, and about any `others` that ran with it, made fit for the evidence and the log. */
export function reasonFor(operation: Operation, text: string, others: readonly Operation[] = []): string {
  const { inFlight, identity, handler, payload } = operation;
  const origin = { decoded: payload, key: identity.key, redact: handler.policy.redact };
  const values = others.map((other) => valuesOf(other.payload));
  return inFlight.redactor.reason(
    text,
    { ...origin, values },
    others.map((other) => other.inFlight.redactor),
  );
}
