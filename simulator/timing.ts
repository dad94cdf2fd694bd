export const LEASE_MS = 300;
export const CAP_MS = 600;
export const RETENTION_MS = 6_000;
export const ATTEMPTS = 3;
/** How far ahead a `deliverAt` is. */
export const TIMED_MS = 1_500;
