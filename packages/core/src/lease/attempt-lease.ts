import { QuittanceError } from '../errors.ts';
import type { LeasePolicy } from '../handler/policy.ts';
import { formatDuration } from '../options/duration.ts';
import type { Reservation } from '../ports/ledger/operation.ts';
import type { Runtime } from '../ports/runtime.ts';

const LONGEST_NOTICE_MS = 5_000;
/** Leases are inspected at least once a second, so a gap this long means that the event loop stood still. */
const FREEZE_MS = 3_000;

/** What an attempt wants to hear from its lease. */
export interface LeaseListener {
  /** Called three times in each lease duration, however the renewals fare. */
  beat(): void;
  /** The attempt is over, and no commit of it may start. Called once, before the handler's signal fires. */
  ended(reason: QuittanceError): void;
}

/** One attempt's right to go on. It lasts while the token is valid, work is advancing and the cap is not reached. */
export class AttemptLease {
  readonly reservation: Reservation;
  readonly policy: LeasePolicy;
  /** When the request that last set the reservation's end was sent. */
  renewedAt: number;
  renewing = false;
  /** The latest checkpoint, and the latest that the ledger has, as JSON text. */
  checkpoint: string | undefined;
  storedCheckpoint: string | undefined;
  listener: LeaseListener | undefined;
  readonly #runtime: Runtime;
  #startedAt: number;
  #advancedAt: number;
  #beatAt: number;
  #inspectedAt: number;
  #froze = false;
  #queuedAt: number | undefined;
  #ended: QuittanceError | undefined;
  #controller: AbortController | undefined;

  constructor(reservation: Reservation, policy: LeasePolicy, askedAt: number, runtime: Runtime) {
    this.reservation = reservation;
    this.policy = policy;
    this.renewedAt = askedAt;
    this.#runtime = runtime;
    this.#startedAt = this.#advancedAt = this.#beatAt = this.#inspectedAt = runtime.now();
  }

  get ended(): QuittanceError | undefined {
    return this.#ended;
  }

  /** Whether the event loop stood still at some time between the attempt's start and its end. */
  get froze(): boolean {
    return this.#froze;
  }

  /** Made on first use: most handlers never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#ended) this.#controller.abort(this.#ended);
    return this.#controller.signal;
  }

  /** How long before the cap the signal fires, which is how long a handler then has to checkpoint. */
  get noticeMs(): number {
    return Math.min(this.policy.capMs / 10, LONGEST_NOTICE_MS);
  }

  /** Whether the reservation is surely still ours, by our own clock. A frozen worker learns otherwise here first. */
  isHeld(): boolean {
    const now = this.#runtime.now();
    this.enforce(now);
    return !this.#ended && now - this.renewedAt < this.policy.durationMs;
  }

  throwIfEnded(): void {
    if (this.#ended) throw this.#ended;
  }

  advance(): void {
    this.#advancedAt = this.#runtime.now();
  }

  /**
   * Time spent queueing for a connection is the worker's doing, so it counts neither as a stall nor towards the cap.
   */
  setQueued(queued: boolean): void {
    const now = this.#runtime.now();
    this.#startedAt += now - (this.#queuedAt ?? now);
    this.#advancedAt = now;
    this.#queuedAt = queued ? now : undefined;
  }

  beat(now: number): void {
    if (now - this.#beatAt < this.policy.durationMs / 3) return;
    this.#beatAt = now;
    this.listener?.beat();
  }

  /** Ends the attempt if it has run too long or stood still too long. */
  enforce(now: number): void {
    if (this.#ended) return;
    this.#noteInspection(now);
    if (this.#queuedAt !== undefined) return;
    const { capMs, stallAfterMs } = this.policy;
    if (now - this.#startedAt >= capMs - this.noticeMs) {
      this.end(
        new QuittanceError('LEASE_CAP', `The attempt did not finish within lease.cap (${formatDuration(capMs)}).`),
      );
    } else if (now - this.#advancedAt >= stallAfterMs) {
      const message =
        `The attempt finished no statement and did not call progress() within lease.stallAfter ` +
        `(${formatDuration(stallAfterMs)}). If it waits for a connection of the pool that tx came from, use tx instead.`;
      this.end(new QuittanceError('LEASE_STALLED', message));
    }
  }

  end(reason: QuittanceError): void {
    if (this.#ended) return;
    this.#noteInspection(this.#runtime.now());
    this.#ended = reason;
    this.listener?.ended(reason);
    this.#controller?.abort(reason);
  }

  #noteInspection(now: number): void {
    this.#froze ||= now - this.#inspectedAt > Math.min(this.policy.durationMs / 2, FREEZE_MS);
    this.#inspectedAt = now;
  }
}
