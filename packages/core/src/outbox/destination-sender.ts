import { hasCode, RefusedStatement } from '../errors.ts';
import { REFUSAL_RETRY_MS } from '../ledger/availability.ts';
import type { Services } from '../ledger/services.ts';
import { groupBy } from '../ports/broker/group-by.ts';
import type { ClaimedEntry, OutboxClaim, SendRecord } from '../ports/ledger/outbox.ts';
import { reasonOf } from '../privacy/reason.ts';
import { Notifier } from '../time/notifier.ts';
import { backoff, sleep } from '../time/waiting.ts';
import { ClaimLease, LEASE_MS } from './claim-lease.ts';
import { type Destination, send } from './send.ts';
import { blockedInstead } from './unrecorded.ts';

const LIMITS = { entries: 500, perKey: 100, bytes: 8 * 1024 * 1024, leaseMs: LEASE_MS };
/** More than one, so that a slow send holds up only its own batch. */
const MOST_CLAIMS = 4;
/** Claims that only wait for the database to take their marks are not counted, up to this many. */
const MOST_UNMARKED = 100;
const REMINDER_MS = 30_000;

/** Claims, sends and marks the entries of one destination. It shares no queue and no limit with another. */
export class DestinationSender {
  /** Whether the database refused its last claim, so that it sends nothing. */
  isRefused = false;
  readonly #target: Destination;
  readonly #services: Services;
  readonly #stopping: AbortSignal;
  readonly #changes = new Notifier();
  readonly #sending = new Set<Promise<void>>();
  #unmarked = 0;
  #wanted = false;
  /** Claims that failed, and batches of a backlog of which nothing was confirmed, since the last confirmation. */
  #failures = 0;
  #warnedAt = Number.NEGATIVE_INFINITY;

  constructor(target: Destination, services: Services, stopping: AbortSignal) {
    this.#target = target;
    this.#services = services;
    this.#stopping = stopping;
    stopping.addEventListener('abort', () => this.#changes.notify());
  }

  /** Says that something may be due. */
  wake(): void {
    this.#wanted = true;
    this.#changes.notify();
  }

  /** Resolves once it has been stopped and its claims have ended. Never rejects. */
  async run(): Promise<void> {
    const { runtime } = this.#services;
    while (!this.#stopping.aborted) {
      if (!this.#wanted || this.#sending.size >= MOST_CLAIMS + Math.min(this.#unmarked, MOST_UNMARKED)) {
        await this.#changes.next();
        continue;
      }
      this.#wanted = false;
      await this.#claim();
      // Without this, a dead broker's whole backlog would go round through the ledger as fast as it is refused.
      if (this.#failures > 0) await sleep(runtime, backoff(runtime, this.#failures, 50, 2_000), this.#stopping);
    }
    await Promise.all(this.#sending);
  }

  async #claim(): Promise<void> {
    const { runtime, ledger } = this.#services;
    const claim = { destination: this.#target.destination, token: runtime.uuid() };
    const lease = new ClaimLease(claim, this.#services);
    try {
      const claimed = await ledger.availability.tryOnce(() => ledger.store.outbox.claim(claim, LIMITS));
      if (claimed instanceof RefusedStatement) throw claimed;
      this.isRefused = false;
      const { entries, more } = claimed;
      if (more) this.wake();
      else this.#failures = 0;
      if (entries.length === 0) return lease.end();
      const sending = this.#send(claim, lease, entries, more).finally(() => {
        lease.end();
        this.#sending.delete(sending);
        this.wake();
      });
      this.#sending.add(sending);
    } catch (error) {
      lease.end();
      this.#failures++;
      if (hasCode(error, 'LEDGER_MISCONFIGURED')) this.isRefused = true;
      // It asks until it is let through, even if another relay has sent everything meanwhile.
      if (this.isRefused) this.wake();
      this.#warn({ reason: reasonOf(error) }, 'outbox entries could not be claimed');
    }
  }

  async #send(claim: OutboxClaim, lease: ClaimLease, entries: ClaimedEntry[], backlog: boolean): Promise<void> {
    const records = await send(this.#target, entries, () => lease.held && !this.#stopping.aborted);
    if (records.some(({ kind }) => kind === 'published')) this.#failures = 0;
    else if (backlog) this.#failures++;
    const lines = [...groupBy(records.entries(), ([index]) => entries[index]?.line).values()];
    // The write fails only when the worker has stopped. The claim then runs out, and its sends are repeated.
    const marked = await this.#mark(
      claim,
      lines.map((line) => line.map(([, record]) => record)),
    ).catch(() => false);
    if (marked) return;
    this.#services.log.warn(
      { destination: claim.destination, entries: records.length },
      'an outbox claim ended before it was known to be marked; its messages may be sent again',
    );
  }

  /** A line whose marks are refused is blocked. If that is refused too, it stays claimed until they can be written. */
  async #mark(claim: OutboxClaim, lines: SendRecord[][]): Promise<boolean> {
    const { runtime, ledger } = this.#services;
    const { availability, store } = ledger;
    let isMarked = true;
    const settle = async (some: SendRecord[][]): Promise<boolean[]> => {
      const records = some.flat();
      const wasHeld = await store.outbox.settle(claim, records);
      if (wasHeld) this.#report(records);
      else isMarked = false;
      return some.map(() => wasHeld);
    };
    const refusedOf = async (
      some: SendRecord[][],
      as = (line: SendRecord[]): SendRecord[] => line,
    ): Promise<SendRecord[][]> => {
      const answers = some.length === 0 ? [] : await availability.persistEach(some.map(as), settle);
      return some.filter((_, index) => answers[index] instanceof RefusedStatement);
    };
    let unmarked = await refusedOf(await refusedOf(lines), blockedInstead);
    if (unmarked.length === 0) return isMarked;

    this.#unmarked++;
    this.wake();
    try {
      for (let refusals = 1; unmarked.length > 0; refusals++) {
        await sleep(runtime, backoff(runtime, refusals, 50, REFUSAL_RETRY_MS), this.#target.abandoned);
        unmarked = await refusedOf(unmarked);
        if (this.#target.abandoned.aborted) return isMarked && unmarked.length === 0;
      }
    } finally {
      this.#unmarked--;
    }
    return isMarked;
  }

  #report(records: readonly SendRecord[]): void {
    const { destination } = this.#target;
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
    log.warn({ destination: this.#target.destination, ...fields }, message);
  }
}
