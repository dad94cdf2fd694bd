export const LEASE_MS = 300;
export const CAP_MS = 600;
export const RETENTION_MS = 6_000;
export const ATTEMPTS = 3;
