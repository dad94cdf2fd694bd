import type { Refusal } from '../decode/refusal.ts';
import type { Proof } from '../gate/proof.ts';
import type { Held } from '../intake/held.ts';
import type { CustodyTerms } from '../ports/ledger/custody.ts';

/** How a delivery leaves this worker. */
export type Outcome =
  | { readonly kind: 'ack'; readonly proofs: readonly Proof[]; readonly handlers: number }
  | { readonly kind: 'hand-over'; readonly terms: CustodyTerms }
  | { readonly kind: 'release'; readonly delayMs: number };

export function refused({ cause, reason, retryInMs }: Refusal, held: Held): Outcome {
  // The recall may be what cut its codec short.
  if (held.recalled) return { kind: 'release', delayMs: 0 };
  return { kind: 'hand-over', terms: { cause, reason, dueInMs: retryInMs, holdsFollowers: false } };
}
