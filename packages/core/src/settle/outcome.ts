import type { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import type { Step } from '../delivery/step.ts';
import type { CustodyReceipt, CustodyTerms } from '../ports/ledger/custody.ts';
import type { Proof } from './proof.ts';

/** How a delivery leaves this worker. */
export type Outcome =
  | { readonly kind: 'ack'; readonly steps: readonly Step[]; readonly proofs: readonly Proof[] }
  | { readonly kind: 'hand-over'; readonly terms: CustodyTerms }
  /** A custody row whose message another shard has stored. */
  | { readonly kind: 'passed-on'; readonly receipt: CustodyReceipt }
  /** With `toSource`, it goes back whatever that costs it, since the ledger may not be able to take it. */
  | { readonly kind: 'release'; readonly delayMs: number; readonly toSource?: true };

export const RELEASE_NOW: Outcome = { kind: 'release', delayMs: 0 };

export const RETURN_TO_SOURCE: Outcome = { kind: 'release', delayMs: 0, toSource: true };

export function refused({ cause, reason, retryInMs }: Refusal, inFlight: InFlight): Outcome {
  // The cancellation may be what cut its codec short.
  if (inFlight.cancelled) return RELEASE_NOW;
  return { kind: 'hand-over', terms: { cause, reason, dueInMs: retryInMs, holdsFollowers: false } };
}
