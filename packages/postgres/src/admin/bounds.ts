/** How far a question goes. A count that reaches its bound is reported as `atLeast`. */
export interface Bounds {
  /** Rows of custody or the outbox that are only counted. */
  readonly counted: number;
  /** The newest operations, which are counted by their state. */
  readonly tallied: number;
  /** Operations that are read because no index has them yet. */
  readonly read: number;
  /** Rows that must be judged one by one. */
  readonly judged: number;
}

export const BOUNDED: Bounds = { counted: 100_000, tallied: 50_000, read: 100_000, judged: 1_000 };

const ALL = Number.MAX_SAFE_INTEGER;
export const EXACT: Bounds = { counted: ALL, tallied: ALL, read: ALL, judged: ALL };
