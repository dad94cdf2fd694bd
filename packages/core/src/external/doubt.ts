import type { Calls } from '../ports/ledger/standing.ts';

/** What a handler has declared about its provider. */
export interface Provider {
  readonly windowMs: number | undefined;
  readonly absentAfterMs: number | undefined;
  /** How long one call may be under way. */
  readonly capMs: number;
  /** How many lookups may settle nothing. 0 where the provider cannot be asked. */
  readonly maxLookups: number;
}

/** An operation that has a call with no result, as its owner finds it. */
export interface Doubt {
  readonly calls: Calls;
  /** An upper bound on the time since `calls` was read. */
  readonly elapsedMs: number;
  readonly attemptsLeft: boolean;
  /** What the provider said just now. The lookup began after `calls` was read. */
  readonly lookup: 'absent' | 'failed' | 'not-possible';
}

export type WayOut =
  /** No call can still land, so the absence is proof, and the doubt is over. */
  | { readonly next: 'accept-absence' }
  /** The provider will suppress the call if an earlier one landed. */
  | { readonly next: 'repeat' }
  /** `decisiveInMs` is when an absence will be proof; `last` says that no lookup should come before it. */
  | { readonly next: 'look-again'; readonly decisiveInMs: number | undefined; readonly last: boolean }
  | { readonly next: 'review' };

/** What may be done about a call whose outcome is unknown. Time passing never allows a repeat by itself. */
export function wayOut({ calls, elapsedMs, attemptsLeft, lookup }: Doubt, provider: Provider): WayOut {
  const { absentAfterMs, maxLookups } = provider;
  const decisiveInMs =
    lookup === 'absent' && absentAfterMs !== undefined ? absentAfterMs - calls.sinceDeadlineMs : undefined;

  if (decisiveInMs !== undefined && decisiveInMs <= 0) return { next: 'accept-absence' };
  if (attemptsLeft && fitsWindow(calls, elapsedMs, provider)) return { next: 'repeat' };
  const last = calls.lookups + 1 >= maxLookups;
  if (decisiveInMs !== undefined || !last) return { next: 'look-again', decisiveInMs, last };
  return { next: 'review' };
}

/**
 * Whether a call that starts now ends inside the provider's window. A deploy can shorten a window, never lengthen it.
 */
export function fitsWindow(calls: Calls, elapsedMs: number, { windowMs, capMs }: Provider): boolean {
  return calls.sinceFirstMs + elapsedMs + capMs <= Math.min(windowMs ?? 0, calls.windowMs ?? 0);
}
