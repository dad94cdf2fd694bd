import type { Reservation } from './operation.ts';

export interface Intent {
  readonly providerKey: string;
  /** How long from now the call may be under way. */
  readonly deadlineMs: number;
  readonly windowMs: number | undefined;
}

/** What was learned of an outside effect. */
export type CallResult =
  /** From `attempt`, it answers for that reservation's call alone. From `lookup`, for every call with no result. */
  | { readonly result: 'confirmed'; readonly from: 'attempt' | 'lookup'; readonly effectId: string }
  | { readonly result: 'not-applied'; readonly from: 'attempt' | 'lookup' };

export interface CallStore {
  /**
   * Commits the intent to call. It is fenced, and refused once the effect is known. `false` means that the call must
   * not be made.
   */
  recordIntent(reservation: Reservation, intent: Intent): Promise<boolean>;
  /**
   * Adds a finding. A lookup's absence is fenced. Any other is taken whenever it comes: from an owner that was fenced
   * it is late evidence, and an anomaly if it contradicts what was concluded.
   */
  recordResult(reservation: Reservation, result: CallResult): Promise<void>;
}

/** A person's verdict on an operation whose outcome is unknown. */
export type Resolution =
  | { readonly outcome: 'happened'; readonly effectId: string }
  | { readonly outcome: 'not-happened' }
  | { readonly outcome: 'abandoned' };
