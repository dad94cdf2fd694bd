import type { Services } from '../ledger/services.ts';
import type { OutboxClaim } from '../ports/ledger/outbox.ts';
import type { Runtime } from '../ports/runtime.ts';

/** Short, since a dead relay's entries and their keys wait for it to run out. */
export const LEASE_MS = 8_000;
const RENEWAL_MS = 2_000;

/** Keeps a claim alive until `end`. Make it before the claim is asked for, so that it never outlasts the ledger's. */
export class ClaimLease {
  readonly #runtime: Runtime;
  #heldUntil: number;
  #cancel: () => void;

  constructor(claim: OutboxClaim, { runtime, ledger }: Services) {
    this.#runtime = runtime;
    this.#heldUntil = runtime.now() + LEASE_MS;
    const renew = async (): Promise<void> => {
      this.#cancel = runtime.after(RENEWAL_MS, renew);
      const askedAt = runtime.now();
      const renewed = await ledger.store.outbox.renew(claim, LEASE_MS).catch(() => false);
      if (renewed) this.#heldUntil = Math.max(this.#heldUntil, askedAt + LEASE_MS);
    };
    this.#cancel = runtime.after(RENEWAL_MS, renew);
  }

  get held(): boolean {
    return this.#runtime.now() < this.#heldUntil;
  }

  end(): void {
    this.#cancel();
  }
}
