import type { InFlight } from '../delivery/in-flight.ts';
import type { LedgerClient } from '../ledger/client.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { ScopeLabel } from '../ports/broker/scope.ts';
import type { AckResult, LeaseResult, Settlement, Subscription } from '../ports/broker/source.ts';
import type { ClaimedMessage, ClaimedRow, CustodyClaim, CustodyTerms } from '../ports/ledger/custody.ts';
import type { Runtime } from '../ports/runtime.ts';

/** Well inside the deadline that intake gives a receive. */
const LONGEST_IDLE_MS = 20_000;
const CLAIM_LOST = 'Another worker has claimed this custody row.';

const EVIDENCE_LOST = 'The ledger no longer has the evidence for this message, so it stays in custody.';

const CUSTODY_SCOPE: ScopeLabel = {
  broker: 'custody',
  mode: 'ledger table',
  client: 'quittance',
  lease: { kind: 'message', minMs: 1, maxMs: 86_400_000 },
  ackProves: 'confirmed',
  redeliveredBy: "the broker's own copy of the message",
  ordered: true,
  maxReleaseDelayMs: 0,
  canReject: false,
};

interface CustodyOptions {
  readonly consumer: string;
  readonly leaseMs: number;
  freeBytes(): number;
}

/** A consumer's due custody rows, read as one more source. To ack a row is to delete it. */
export class CustodySubscription implements Subscription {
  readonly scope: ScopeLabel = CUSTODY_SCOPE;
  readonly #ledger: LedgerClient;
  readonly #runtime: Runtime;
  readonly #options: CustodyOptions;
  readonly #rows = new WeakMap<Delivery, ClaimedRow>();
  readonly #proven = new WeakMap<Delivery, readonly string[]>();
  #mayBeDue = true;
  #wake: (() => void) | undefined;

  constructor(ledger: LedgerClient, runtime: Runtime, options: CustodyOptions) {
    this.#ledger = ledger;
    this.#runtime = runtime;
    this.#options = options;
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const rows = this.#mayBeDue ? await this.#claim(capacity) : [];
    if (rows.length === 0 && !this.#mayBeDue && !signal.aborted) await this.#idle(signal);
    return rows.map(({ message, ...row }) => {
      this.#rows.set(message, row);
      return message;
    });
  }

  async extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    const kept = await this.#ledger.store.custody.extend(
      deliveries.map((delivery) => this.#claimOf(delivery)),
      durationMs,
    );
    return kept.map((ours) => (ours ? { status: 'extended' } : { status: 'lost', reason: CLAIM_LOST }));
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    const { custody } = this.#ledger.store;
    const acked = settlements.filter(({ action }) => action === 'ack').map(({ delivery }) => delivery);
    const removals = acked.map((delivery) => ({
      ...this.#claimOf(delivery),
      operationIds: this.#proven.get(delivery),
    }));
    const removed = acked.length > 0 ? await custody.remove(removals) : [];
    const returns = settlements
      .filter(({ action }) => action !== 'ack')
      .map(({ delivery }) => ({ claim: this.#claimOf(delivery) }));
    const returned = returns.length > 0 ? await custody.giveBack(returns) : [];
    this.nudge();
    return settlements.map(({ action }) =>
      action === 'ack' ? resultOf(removed.shift(), EVIDENCE_LOST) : resultOf(returned.shift(), CLAIM_LOST),
    );
  }

  /** What the ledger knows of the row that a delivery came from. `undefined` for one that came from the broker. */
  rowOf(delivery: Delivery): ClaimedRow | undefined {
    return this.#rows.get(delivery);
  }

  /** Makes the ack of a row depend on the evidence for it, which the ledger could lose in between. */
  noteProven({ delivery, operations }: InFlight): void {
    this.#proven.set(
      delivery,
      operations.map(({ operationId }) => operationId),
    );
  }

  /** Leaves a row in custody on new terms. */
  async keep(delivery: Delivery, terms: CustodyTerms): Promise<AckResult> {
    return resultOf(await this.#ledger.returns.add({ claim: this.#claimOf(delivery), terms }), CLAIM_LOST);
  }

  /** Says that a row may have become due, so that it need not wait for the next poll. */
  nudge(): void {
    this.#mayBeDue = true;
    this.#wake?.();
  }

  async close(): Promise<void> {
    this.nudge();
  }

  async #claim(limit: number): Promise<ClaimedMessage[]> {
    const { consumer, leaseMs, freeBytes } = this.#options;
    const request = { consumer, leaseMs, token: this.#runtime.uuid(), limit, maxBytes: freeBytes() };
    // Cleared first, so that a nudge which comes during the claim is kept.
    this.#mayBeDue = false;
    try {
      const rows = await this.#ledger.store.custody.claim(request);
      // A key that drains gives one row at a time. Whatever else is due then is found when it settles, or by the poll.
      this.#mayBeDue ||= rows.length > 1 || rows.length === limit;
      return rows;
    } catch (error) {
      this.#mayBeDue = true;
      throw error;
    }
  }

  #claimOf(delivery: Delivery): CustodyClaim {
    const row = this.#rows.get(delivery);
    if (!row) throw new Error('This delivery did not come from custody.');
    return row.claim;
  }

  #idle(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        unwatch();
        signal.removeEventListener('abort', wake);
        this.#wake = undefined;
        resolve();
      };
      const cancel = this.#runtime.after(LONGEST_IDLE_MS, wake);
      const unwatch = this.#ledger.custodyPoll.watch(this.#options.consumer, () => this.nudge());
      signal.addEventListener('abort', wake);
      this.#wake = wake;
    });
  }
}

function resultOf(written: boolean | undefined, reason: string): AckResult {
  return written ? { status: 'confirmed' } : { status: 'refused', reason };
}
