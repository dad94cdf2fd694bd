import type { Identified } from '../identify/identify.ts';
import { safeReason } from '../privacy/reason.ts';
import type { InFlight } from './in-flight.ts';
import type { Step } from './step.ts';

/** One handler's work on one delivery. */
export interface Operation extends Identified, Step {
  readonly inFlight: InFlight;
  /** The payload as decoded, though a schema may have changed it in place. It is only for redaction. */
  readonly decoded: unknown;
}

/** The fields that name an operation in the log. */
export function logFields({ identity, inFlight }: Operation): Record<string, unknown> {
  const { workflow, key, tenant } = identity;
  return { workflow, key, ...(tenant !== '' && { tenant }), messageId: inFlight.arrival.messageId };
}

/** Text about an operation, made fit for the evidence and the log. */
export function reasonFor({ decoded, inFlight, identity, handler }: Operation, text: string): string {
  return safeReason(text, { decoded, delivery: inFlight.info, key: identity.key, redact: handler.policy.redact });
}
