import type { Provider } from '../../handler/policy.ts';
import type { Calls } from '../../ports/ledger/operation.ts';

/** An operation that has a call with no result, as its owner finds it. */
export interface UnknownCall {
  readonly calls: Calls;
  /** An upper bound on the time since `calls` was read. */
  readonly elapsedMs: number;
  readonly attemptsLeft: boolean;
  /** What the provider said just now. The lookup began after `calls` was read. */
  readonly lookup: 'absent' | 'failed' | 'not-possible';
  /** Whether it said that a repeat under the same key would get nowhere. */
  readonly newKey?: boolean;
}

export type Reconciliation =
  /** No call can still land, so the absence is proof, and the doubt is over. */
  | { readonly next: 'accept-absence' }
  /** The provider will suppress the call if an earlier one landed. */
  | { readonly next: 'repeat' }
  /** `decisiveInMs` is when an absence will be proof; `last` says that no lookup should come before it. */
  | { readonly next: 'look-again'; readonly decisiveInMs: number | undefined; readonly last: boolean }
  | { readonly next: 'review' };

/** What may be done about a call whose outcome is unknown. Time passing never allows a repeat by itself. */
export function decideReconciliation(
  { calls, elapsedMs, attemptsLeft, lookup, newKey }: UnknownCall,
  provider: Provider,
): Reconciliation {
  // A deploy can make the terms of a call stricter, and never looser.
  const absentAfterMs = Math.max(provider.absentAfterMs ?? Infinity, calls.absentAfterMs ?? Infinity);
  const decisiveInMs =
    lookup === 'absent' && absentAfterMs < Infinity ? absentAfterMs - calls.sinceDeadlineMs : undefined;

  if (decisiveInMs !== undefined && decisiveInMs <= 0) return { next: 'accept-absence' };
  // A repeat would only put off the moment at which a new key is safe.
  const awaitsNewKey = newKey && decisiveInMs !== undefined;
  if (attemptsLeft && !awaitsNewKey && fitsWindow(calls, elapsedMs, provider)) return { next: 'repeat' };
  const last = calls.lookups + 1 >= provider.maxLookups;
  if (decisiveInMs !== undefined || !last) return { next: 'look-again', decisiveInMs, last };
  return { next: 'review' };
}

/**
 * Whether a call that starts now ends inside the provider's window. A deploy can shorten a window, never lengthen it.
 */
export function fitsWindow(calls: Calls, elapsedMs: number, { windowMs, capMs }: Provider): boolean {
  return calls.sinceFirstMs + elapsedMs + capMs <= Math.min(windowMs ?? 0, calls.windowMs ?? 0);
}
