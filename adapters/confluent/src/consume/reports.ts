import { Notifier, QuittanceError, systemRuntime } from '@quittance/core';

/** Busy partitions must not hide one that is stuck. */
const REPORT_WITHIN_MS = 5_000;

/** What a member has to tell `receive`, whose errors are how trouble reaches the log and the worker's health. */
export class Reports {
  readonly #changes = new Notifier();
  /** Only the first of several is kept. The rest happen again if they last. */
  #failure: { readonly error: unknown; readonly at: number } | undefined;
  /** Each is said only once, so none is dropped. */
  readonly #notices: string[] = [];

  /** There may be something new to take, or to wait for. */
  changed(): void {
    this.#changes.notify();
  }

  fail(error: unknown): void {
    this.#failure ??= { error, at: performance.now() };
    this.changed();
  }

  notice(text: string): void {
    this.#notices.push(text);
    this.changed();
  }

  /** Throws a notice, or a failure that has waited too long behind records. */
  throwUrgent(): void {
    const notices = this.#notices.splice(0);
    // The log shortens a long reason, so the count comes first.
    if (notices.length > 1) notices.unshift(`${notices.length} partitions are not read from the group's offsets.`);
    if (notices.length > 0) throw new QuittanceError('SOURCE_NOT_FOUND', notices.join(' '));
    if (this.#failure && performance.now() - this.#failure.at > REPORT_WITHIN_MS) this.throwFailure();
  }

  throwFailure(): void {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  /** Resolves at the next change, after `ms`, or when `signal` fires. */
  nextChange(ms: number, signal?: AbortSignal): Promise<void> {
    return this.#changes.nextWithin(systemRuntime, ms, signal);
  }
}
