export const LEASE_MS = 300;
export const CAP_MS = 600;
export const RETENTION_MS = 6_000;
/** How often a worker reports to the ledger. */
export const HEARTBEAT_MS = 5_000;
