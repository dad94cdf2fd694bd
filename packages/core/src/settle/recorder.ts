import type { InFlight } from '../delivery/in-flight.ts';
import type { Services } from '../ledger/services.ts';
import type { AckResult, SettlementResult } from '../ports/broker/source.ts';
import type { SettlementRecord } from '../ports/ledger/store.ts';
import { safeReason } from '../privacy/reason.ts';

/** What was done with a delivery, and what the broker answered. */
export interface Settled {
  readonly disposition: SettlementRecord['disposition'];
  readonly result: SettlementResult | undefined;
}

type Facts = Pick<InFlight, 'operations' | 'arrival' | 'extensions' | 'lost' | 'receivedAt'>;

/** Writes what each settlement proved into the evidence of the delivery's operations. */
export class Recorder {
  readonly #services: Services;
  readonly #deferred = new Set<Promise<void>>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** Resolves once recorded. It does not wait for a deferred result, and keeps no hold on that delivery's body. */
  record(inFlight: InFlight, { disposition, result }: Settled): Promise<unknown> | undefined {
    if (result?.status !== 'deferred') return this.#write(inFlight, disposition, result);
    const { operations, arrival, extensions, lost, receivedAt } = inFlight;
    this.#defer({ operations, arrival, extensions, lost, receivedAt }, disposition, result.result);
    return undefined;
  }

  /** Resolves once the deferred results have come and been recorded. */
  async flushed(): Promise<void> {
    await Promise.all(this.#deferred);
  }

  #defer(facts: Facts, disposition: Settled['disposition'], eventually: Promise<AckResult>): void {
    const writing = eventually.then(async (result) => {
      await this.#write(facts, disposition, result);
      this.#deferred.delete(writing);
    });
    this.#deferred.add(writing);
  }

  #write(
    facts: Facts,
    disposition: Settled['disposition'],
    answer: AckResult | undefined,
  ): Promise<unknown> | undefined {
    const { ledger, log, events, runtime } = this.#services;
    const { operations, arrival, extensions, lost: leaseLost } = facts;
    const result = answer?.status;
    const reason = answer && 'reason' in answer ? safeReason(answer.reason, {}) : undefined;
    if (reason !== undefined) {
      log.warn(
        { messageId: arrival.messageId, disposition, result, reason },
        'the broker did not confirm a settlement',
      );
    }
    if (events.heard('settled')) {
      const { consumer, via, messageId } = arrival;
      events.emit('settled', {
        consumer,
        via,
        messageId,
        disposition,
        result,
        durationMs: runtime.now() - facts.receivedAt,
      });
    }
    // Records are written in order, so the last one's answer stands for them all.
    let written: Promise<void> | undefined;
    for (const { operationId } of operations) {
      const record = { operationId, arrivalId: arrival.id, disposition, result, reason, extensions, leaseLost };
      written = ledger.settlements.add(record);
    }
    return written;
  }
}
