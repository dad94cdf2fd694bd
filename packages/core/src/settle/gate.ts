import type { InFlight } from '../delivery/in-flight.ts';
import type { Step } from '../delivery/step.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { ScopeLabel } from '../ports/broker/scope.ts';
import type { Settlement } from '../ports/broker/source.ts';
import type { Proof } from './proof.ts';

declare const gated: unique symbol;

/** A settlement that ends the broker's duty to redeliver, and has passed the gate. The settler sends no other. */
export type Gated = Exclude<Settlement, { action: 'release' }> & { readonly [gated]: true };

/**
 * The only place where an ack is made. For each of the delivery's steps it takes a proof of the very operation that the
 * message was read as, or else one proof that another holder has the message.
 */
export function acknowledge(
  { delivery, arrival, operations }: Pick<InFlight, 'delivery' | 'arrival' | 'operations'>,
  steps: readonly Step[],
  proofs: readonly Proof[],
): Gated {
  const isProven = ({ handler }: Step): boolean => {
    const asked = operations.find(({ identity }) => identity.workflow === handler.policy.workflow);
    return asked !== undefined && proofs.some((proof) => proof.provesEffect(arrival.id, asked.identity));
  };
  if ((steps.length > 0 && steps.every(isProven)) || proofs.some((proof) => proof.provesHandover(arrival.id))) {
    return { action: 'ack', delivery } as Gated;
  }
  throw new Error(`Refusing to ack: ${steps.filter(isProven).length} of ${steps.length} effects are proven.`);
}

/** Gives a message to the broker's own dead letters, which must exist. */
export function rejectToBroker(delivery: Delivery, scope: ScopeLabel, reason: string): Gated {
  if (!scope.canReject) throw new Error('Refusing to reject: the broker would not keep the message.');
  return { action: 'reject', delivery, reason } as Gated;
}
