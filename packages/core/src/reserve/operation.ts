import type { Handler } from '../handler/handler.ts';
import type { Identified } from '../identify/identify.ts';
import type { Held } from '../intake/held.ts';
import type { Valve } from '../intake/valve.ts';
import { safeReason } from '../privacy/reason.ts';

/** One handler's work on one delivery. */
export interface Operation extends Identified {
  readonly held: Held;
  readonly handler: Handler;
  /** The hash of the handler's contract in this consumer. */
  readonly contract: string;
  readonly valve: Valve | undefined;
  /** The payload as decoded, though a schema may have changed it in place. It is only for redaction. */
  readonly decoded: unknown;
}

/** The fields that name an operation in the log. */
export function logFields({ identity, held }: Operation): Record<string, unknown> {
  const { workflow, key, tenant } = identity;
  return { workflow, key, ...(tenant !== '' && { tenant }), messageId: held.arrival.messageId };
}

/** Text about an operation, made fit for the evidence and the log. */
export function reasonFor({ decoded, held, identity, handler }: Operation, text: string): string {
  return safeReason(text, { decoded, delivery: held.info, key: identity.key, redact: handler.policy.redact });
}
