import type { InFlight } from '../delivery/in-flight.ts';
import type { Services } from '../ledger/services.ts';
import type { AckResult, SettlementResult } from '../ports/broker/source.ts';
import type { SettlementRecord } from '../ports/ledger/arrival.ts';
import { safeReason } from '../privacy/reason.ts';

/** What was done with a delivery, and what the broker answered. */
export interface Settled {
  readonly disposition: SettlementRecord['disposition'];
  readonly result: SettlementResult | undefined;
  /** When the settlement was first sent, by the runtime's clock. */
  readonly attemptedAt?: number;
}

type Facts = Pick<InFlight, 'operations' | 'arrival' | 'extensions' | 'lost' | 'receivedAt' | 'leaseEndsAt'>;

/** Writes what each settlement proved into the evidence of the delivery's operations. */
export class Recorder {
  readonly #services: Services;
  readonly #deferred = new Set<Promise<void>>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** Resolves once recorded. It does not wait for a deferred result, and keeps no hold on that delivery's body. */
  record(inFlight: InFlight, settled: Settled): Promise<unknown> | undefined {
    const { result } = settled;
    if (result?.status !== 'deferred') {
      const reason = result && 'reason' in result ? inFlight.redactor.reason(result.reason) : undefined;
      return this.#write(inFlight, settled, result?.status, reason);
    }
    const { operations, arrival, extensions, lost, receivedAt, leaseEndsAt } = inFlight;
    this.#defer({ operations, arrival, extensions, lost, receivedAt, leaseEndsAt }, settled, result.result);
    return undefined;
  }

  /** Resolves once the deferred results have come and been recorded. */
  async flushed(): Promise<void> {
    await Promise.all(this.#deferred);
  }

  /** A deferred result is about a position in a log, and so quotes no message. */
  #defer(facts: Facts, settled: Settled, eventually: Promise<AckResult>): void {
    const writing = eventually.then(async (result) => {
      await this.#write(facts, settled, result.status, 'reason' in result ? safeReason(result.reason, {}) : undefined);
      this.#deferred.delete(writing);
    });
    this.#deferred.add(writing);
  }

  #write(
    facts: Facts,
    { disposition, attemptedAt }: Settled,
    result: AckResult['status'] | undefined,
    reason: string | undefined,
  ): Promise<unknown> | undefined {
    const { ledger, log, events, runtime } = this.#services;
    const { operations, arrival, extensions, lost: leaseLost, receivedAt } = facts;
    const { id: arrivalId, consumer, via, messageId } = arrival;
    if (reason !== undefined)
      log.warn({ messageId, disposition, result, reason }, 'the broker did not confirm a settlement');
    if (events.heard('settled')) {
      events.emit('settled', { consumer, via, messageId, disposition, result, durationMs: runtime.now() - receivedAt });
    }

    const times = { leaseStart: receivedAt, leaseEnd: facts.leaseEndsAt, attempt: attemptedAt };
    if (operations.length === 0 && via === 'broker' && disposition === 'handed-over') {
      return ledger.handoverSettlements.add({ arrivalId, disposition, result, reason, extensions, leaseLost, times });
    }
    // Records are written in order, so the last one's answer stands for them all.
    let written: Promise<void> | undefined;
    for (const { operationId } of operations) {
      written = ledger.settlements.add({
        operationId,
        arrivalId,
        disposition,
        result,
        reason,
        extensions,
        leaseLost,
        times,
      });
    }
    return written;
  }
}
