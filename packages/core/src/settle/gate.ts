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
 * The only place where an ack is made. For each of the delivery's steps, up to one that ends the list, it takes a proof
 * of the very operation that the message was read as. Or else it takes one proof that another holder has the message.
 */
export function acknowledge(
  { delivery, arrival, operations }: Pick<InFlight, 'delivery' | 'arrival' | 'operations'>,
  steps: readonly Step[],
  proofs: readonly Proof[],
): Gated {
  const found = steps.map(({ handler }) => {
    const asked = operations.find(({ identity }) => identity.workflow === handler.policy.workflow);
    return asked && proofs.find((proof) => proof.provesEffect(arrival.id, asked.identity));
  });
  const last = found.find((proof) => !proof || proof.ending || proof === found.at(-1));
  if (last || proofs.some((proof) => proof.provesHandover(arrival.id))) return { action: 'ack', delivery } as Gated;
  throw new Error(`Refusing to ack: ${found.filter(Boolean).length} of ${steps.length} effects are proven.`);
}

/** Gives a message to the broker's own dead letters, which must exist. */
export function rejectToBroker(delivery: Delivery, scope: ScopeLabel, reason: string): Gated {
  if (!scope.canReject) throw new Error('Refusing to reject: the broker would not keep the message.');
  return { action: 'reject', delivery, reason } as Gated;
}
