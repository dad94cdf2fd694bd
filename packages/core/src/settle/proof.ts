import type { PublishedCopy } from '../custody/dead-letter.ts';
import type { CustodyReceipt } from '../ports/ledger/custody.ts';
import { type EffectReceipt, type Identity, isComplete, isSameOperation } from '../ports/ledger/operation.ts';

/** Shows that the broker's duty to redeliver one delivery may end. Only a result that is durable elsewhere makes one. */
export class Proof {
  readonly #deliveryId: string;
  /** The operation whose effect is durable. Absent where another holder has the whole message. */
  readonly #operation: Identity | undefined;

  /** Set where its operation ends the list, so that no later handler needs a proof. */
  readonly ending: EffectReceipt['ending'];

  private constructor(deliveryId: string, receipt?: EffectReceipt) {
    this.#deliveryId = deliveryId;
    this.#operation = receipt?.operation;
    this.ending = receipt?.ending;
  }

  static ofEffect(receipt: EffectReceipt, deliveryId: string, awaitsPublication: boolean): Proof {
    if (!receipt?.operation) throw new Error('An operation with no receipt proves no effect.');
    if (!isComplete(receipt, awaitsPublication))
      throw new Error('An operation whose publication is not confirmed proves no effect.');
    return new Proof(deliveryId, receipt);
  }

  /** The ledger holds the message, and has taken over the duty to retry it. */
  static ofCustody(receipt: CustodyReceipt): Proof {
    if (!receipt.custodyId) throw new Error('A receipt with no row proves no custody.');
    return new Proof(receipt.deliveryId);
  }

  /** Another queue has confirmed a copy of the message. */
  static ofCopy(copy: PublishedCopy): Proof {
    if (copy.status !== 'confirmed') throw new Error(`A copy that is ${copy.status} proves no custody.`);
    return new Proof(copy.deliveryId);
  }

  provesEffect(deliveryId: string, operation: Identity): boolean {
    return (
      this.#deliveryId === deliveryId && this.#operation !== undefined && isSameOperation(this.#operation, operation)
    );
  }

  provesHandover(deliveryId: string): boolean {
    return this.#deliveryId === deliveryId && this.#operation === undefined;
  }
}
