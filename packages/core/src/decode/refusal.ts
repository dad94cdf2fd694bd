export type RefusalCause =
  'malformed' | 'oversized' | 'invalid' | 'no-key' | 'unsupported-version' | 'unrouted' | 'codec-unavailable';

/** Why a message cannot be handled as things are. It is a result, which only an envelope throws, to `unwrap`. */
export class Refusal {
  readonly cause: RefusalCause;
  /** May quote a validator or the user's own code, so it goes through `safeReason` before it is stored or logged. */
  readonly reason: string;
  /** Set where it is worth trying again by itself. */
  readonly retryInMs: number | undefined;

  constructor(cause: RefusalCause, reason: string, retryInMs?: number) {
    this.retryInMs = retryInMs;
    this.cause = cause;
    this.reason = reason;
  }
}
