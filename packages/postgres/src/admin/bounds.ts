/** How far a count goes. One that reaches its bound is reported as `atLeast`. */
export interface Bounds {
  /** Rows that are only counted. */
  readonly counted: number;
  /** Rows that must be judged one by one. */
  readonly judged: number;
}

export const BOUNDED: Bounds = { counted: 100_000, judged: 1_000 };
export const EXACT: Bounds = { counted: Number.MAX_SAFE_INTEGER, judged: Number.MAX_SAFE_INTEGER };
