import { QuittanceError, RefusedStatement } from '../errors.ts';
import type { LeasePolicy } from '../handler/policy.ts';
import type { LedgerClient } from '../ledger/client.ts';
import type { Runtime } from '../ports/runtime.ts';
import { Sweeper } from '../time/sweeper.ts';
import type { AttemptLease } from './attempt-lease.ts';

/** Renews the reservations of a consumer's running attempts, many in one call, and ends those that may not go on. */
export class ReservationRenewer {
  readonly #ledger: Pick<LedgerClient, 'renew'>;
  readonly #runtime: Runtime;
  readonly #sweeper: Sweeper<AttemptLease>;

  constructor(ledger: Pick<LedgerClient, 'renew'>, runtime: Runtime, policies: readonly LeasePolicy[]) {
    this.#ledger = ledger;
    this.#runtime = runtime;
    const shortestMs = Math.min(...policies.flatMap((policy) => [policy.durationMs, policy.stallAfterMs]));
    this.#sweeper = new Sweeper(runtime, Math.min(shortestMs / 20, 1_000), (now) => this.#inspect(now));
  }

  keep(lease: AttemptLease): void {
    this.#sweeper.add(lease);
  }

  drop(lease: AttemptLease): void {
    this.#sweeper.members.delete(lease);
  }

  /** Ends every running attempt, and says how many there were. */
  endAll(reason: QuittanceError): number {
    const running = [...this.#sweeper.members].filter((lease) => !lease.ended);
    for (const lease of running) lease.end(reason);
    return running.length;
  }

  close(): void {
    this.#sweeper.close();
  }

  #inspect(now: number): void {
    const due: AttemptLease[] = [];
    for (const lease of this.#sweeper.members) {
      lease.enforce(now);
      lease.beat(now);
      const aging = now - lease.renewedAt >= lease.policy.durationMs / 3;
      if (!lease.renewing && (aging || lease.checkpoint !== lease.storedCheckpoint)) due.push(lease);
    }
    if (due.length > 0) void this.#renew(due, now);
  }

  async #renew(leases: readonly AttemptLease[], askedAt: number): Promise<void> {
    const renewals = leases.map((lease) => {
      lease.renewing = true;
      const checkpoint = lease.checkpoint === lease.storedCheckpoint ? undefined : lease.checkpoint;
      return { reservation: lease.reservation, leaseMs: lease.policy.durationMs, checkpoint };
    });
    const renewed = await this.#ledger.renew(renewals).catch(() => undefined);

    for (const [index, lease] of leases.entries()) {
      lease.renewing = false;
      if (!this.#sweeper.members.has(lease)) continue;
      const answer = renewed?.[index];
      if (answer === true) {
        lease.renewedAt = askedAt;
        lease.storedCheckpoint = renewals[index]?.checkpoint ?? lease.storedCheckpoint;
      } else if (answer === false) {
        this.drop(lease);
        lease.end(new QuittanceError('FENCED', 'Another worker has taken over this operation.'));
      } else if (this.#runtime.now() - lease.renewedAt >= lease.policy.durationMs) {
        lease.end(
          answer instanceof RefusedStatement
            ? answer
            : new QuittanceError('LEDGER_UNAVAILABLE', 'The reservation ran out while the ledger was unavailable.'),
        );
      }
    }
  }
}
