import type { Books } from '../books/books.ts';
import type { Held } from '../intake/held.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { ScopeLabel } from '../ports/broker/scope.ts';
import type { AckResult, LeaseResult, Settlement, Subscription } from '../ports/broker/source.ts';
import type { ClaimedMessage, CustodyClaim, CustodyTerms } from '../ports/ledger/custody.ts';
import type { Runtime } from '../ports/runtime.ts';

const POLL_MS = 500;
const CLAIM_LOST = 'Another worker has claimed this custody row.';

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

type Claimed = Delivery & Omit<ClaimedMessage, 'message'>;

interface CustodyOptions {
  readonly consumer: string;
  readonly leaseMs: number;
  freeBytes(): number;
}

/** A consumer's due custody rows, read as one more source. To ack a row is to delete it. */
export class CustodySubscription implements Subscription {
  readonly scope: ScopeLabel = CUSTODY_SCOPE;
  readonly #books: Books;
  readonly #runtime: Runtime;
  readonly #options: CustodyOptions;
  #nudged = false;
  #wake: (() => void) | undefined;

  constructor(books: Books, runtime: Runtime, options: CustodyOptions) {
    this.#books = books;
    this.#runtime = runtime;
    this.#options = options;
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const { consumer, leaseMs, freeBytes } = this.#options;
    this.#nudged = false;
    const request = { consumer, leaseMs, token: this.#runtime.uuid(), limit: capacity, maxBytes: freeBytes() };
    const rows = await this.#books.store.custody.claim(request);
    if (rows.length === 0 && !this.#nudged && !signal.aborted) await this.#idle(signal);
    return rows.map(({ message, ...row }): Claimed => ({ ...message, ...row }));
  }

  async extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    const kept = await this.#books.store.custody.extend(deliveries.map(claimOf), durationMs);
    return kept.map((ours) => (ours ? { status: 'extended' } : { status: 'lost', reason: CLAIM_LOST }));
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    const { custody } = this.#books.store;
    const done = settlements.filter(({ action }) => action === 'ack').map(({ delivery }) => claimOf(delivery));
    if (done.length > 0) await custody.remove(done);
    const results: AckResult[] = [];
    for (const { action, delivery } of settlements) {
      results.push(resultOf(action === 'ack' || (await custody.giveBack(claimOf(delivery)))));
    }
    this.nudge();
    return results;
  }

  /** What the ledger knows of the row that a delivery came from. `undefined` for one that came from the broker. */
  rowOf({ arrival, delivery }: Held): Omit<ClaimedMessage, 'message'> | undefined {
    return arrival.via === 'custody' ? (delivery as Claimed) : undefined;
  }

  /** Leaves a row in custody on new terms. */
  async keep(delivery: Delivery, terms: CustodyTerms): Promise<AckResult> {
    return resultOf(await this.#books.write(({ custody }) => custody.giveBack(claimOf(delivery), terms)));
  }

  /** Says that a row may have become due, so that it need not wait for the next poll. */
  nudge(): void {
    this.#nudged = true;
    this.#wake?.();
  }

  async close(): Promise<void> {
    this.nudge();
  }

  #idle(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        signal.removeEventListener('abort', wake);
        this.#wake = undefined;
        resolve();
      };
      const cancel = this.#runtime.after(POLL_MS, wake);
      signal.addEventListener('abort', wake);
      this.#wake = wake;
    });
  }
}

function claimOf(delivery: Delivery): CustodyClaim {
  return (delivery as Claimed).claim;
}

function resultOf(written: boolean): AckResult {
  return written ? { status: 'confirmed' } : { status: 'refused', reason: CLAIM_LOST };
}
