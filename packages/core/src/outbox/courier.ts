import { messageOf } from '../errors.ts';
import type { ClaimedEntry, OutboxClaim, SendRecord } from '../ports/ledger/outbox.ts';
import { safeReason } from '../privacy/reason.ts';
import { Bell } from '../time/bell.ts';
import { backoff, sleep } from '../time/waiting.ts';
import type { Services } from '../worker/services.ts';
import { ClaimLease, LEASE_MS } from './claim-lease.ts';
import { type Outlet, send } from './send.ts';

const LIMITS = { entries: 500, perKey: 100, bytes: 8 * 1024 * 1024, leaseMs: LEASE_MS };
/** More than one, so that a slow send holds up only its own batch. */
const MOST_CLAIMS = 4;
const REMINDER_MS = 30_000;

/** Claims, sends and marks the entries of one destination. It shares no queue and no limit with another. */
export class Courier {
  readonly #outlet: Outlet;
  readonly #services: Services;
  readonly #stopping: AbortSignal;
  readonly #bell = new Bell();
  readonly #carrying = new Set<Promise<void>>();
  #wanted = false;
  /** Claims that failed, and batches of a backlog of which nothing was confirmed, since the last confirmation. */
  #setbacks = 0;
  #warnedAt = Number.NEGATIVE_INFINITY;

  constructor(outlet: Outlet, services: Services, stopping: AbortSignal) {
    this.#outlet = outlet;
    this.#services = services;
    this.#stopping = stopping;
    stopping.addEventListener('abort', () => this.#bell.ring());
  }

  /** Says that something may be due. */
  wake(): void {
    this.#wanted = true;
    this.#bell.ring();
  }

  /** Resolves once it has been stopped and its claims have ended. Never rejects. */
  async run(): Promise<void> {
    const { runtime } = this.#services;
    while (!this.#stopping.aborted) {
      if (!this.#wanted || this.#carrying.size >= MOST_CLAIMS) {
        await this.#bell.next();
        continue;
      }
      this.#wanted = false;
      await this.#claim();
      // Without this, a dead broker's whole backlog would go round through the ledger as fast as it is refused.
      if (this.#setbacks > 0) await sleep(runtime, backoff(runtime, this.#setbacks, 50, 2_000), this.#stopping);
    }
    await Promise.all(this.#carrying);
  }

  async #claim(): Promise<void> {
    const { runtime, books } = this.#services;
    const claim = { destination: this.#outlet.destination, token: runtime.uuid() };
    const lease = new ClaimLease(claim, this.#services);
    try {
      const { entries, more } = await books.store.outbox.claim(claim, LIMITS);
      if (more) this.wake();
      else this.#setbacks = 0;
      if (entries.length === 0) return lease.end();
      const carrying = this.#carry(claim, lease, entries, more).finally(() => {
        lease.end();
        this.#carrying.delete(carrying);
        this.wake();
      });
      this.#carrying.add(carrying);
    } catch (error) {
      lease.end();
      this.#setbacks++;
      this.#warn({ reason: safeReason(messageOf(error), {}) }, 'outbox entries could not be claimed');
    }
  }

  async #carry(claim: OutboxClaim, lease: ClaimLease, entries: ClaimedEntry[], backlog: boolean): Promise<void> {
    const { books, log } = this.#services;
    const records = await send(this.#outlet, entries, () => lease.held && !this.#stopping.aborted);
    if (records.some(({ kind }) => kind === 'published')) this.#setbacks = 0;
    else if (backlog) this.#setbacks++;
    // The write fails only when the worker has stopped. The claim then runs out, and its sends are repeated.
    const marked = await books.write((store) => store.outbox.settle(claim, records)).catch(() => false);
    if (marked) return this.#report(records);
    log.warn(
      { destination: claim.destination, entries: records.length },
      'an outbox claim ended before it was known to be marked; its messages may be sent again',
    );
  }

  #report(records: readonly SendRecord[]): void {
    const { destination } = this.#outlet;
    for (const record of records) {
      if (record.kind === 'untouched') continue;
      const reason = record.kind === 'published' ? undefined : record.reason;
      this.#services.events.emit('sent', { destination, id: record.id, result: record.kind, reason });
      if (record.kind === 'blocked') {
        this.#services.log.error(
          { destination, id: record.id, reason },
          'an outbox entry is blocked, with all behind it on its key; retry or discard it with ledger.unblock',
        );
      } else if (record.kind === 'refused' || record.kind === 'unknown') {
        this.#warn(
          { id: record.id, result: record.kind, reason },
          'an outbox entry was not confirmed, and will be sent again',
        );
      }
    }
  }

  #warn(fields: Record<string, unknown>, message: string): void {
    const { runtime, log } = this.#services;
    if (runtime.now() - this.#warnedAt < REMINDER_MS) return;
    this.#warnedAt = runtime.now();
    log.warn({ destination: this.#outlet.destination, ...fields }, message);
  }
}
