import { invalidOption, type LeaseKind, type Runtime, type ScopeLabel } from '@quittance/core';

/** Narrows what a memory broker can do, to stand in for another broker. With none, it can do everything. */
export interface MemoryBrokerOptions {
  /**
   * By default each delivery has a lease of its own, of any length. With the kind `connection` or `membership`,
   * deliveries are held until their subscription closes or is cut off, and carry a `lost` signal.
   */
  readonly lease?:
    | { readonly kind?: 'message'; readonly minMs?: number; readonly maxMs?: number; readonly totalMs?: number }
    | { readonly kind: 'connection' }
    | { readonly kind: 'membership' };
  /** What a successful ack reports. Default: `accepted`. */
  readonly ackProves?: ScopeLabel['ackProves'];
  /** The longest delay of a release; 0 makes every release immediate. Default: 12 hours. */
  readonly maxReleaseDelayMs?: number;
  /** Whether a consumer can send a message to the broker's dead letters. Default: `true`. */
  readonly canReject?: boolean;
  /** A message that comes back from this many deliveries is dead-lettered. Default: no limit. */
  readonly deliveryLimit?: number;
  /** The most that one receive returns. Default: no limit. */
  readonly maxReceive?: number;
  /** With `false`, ordering keys are dropped. Default: `true`. */
  readonly ordered?: boolean;
  /** @internal The broker's clock. */
  readonly '~runtime'?: Runtime;
}

const TWELVE_HOURS_MS = 12 * 60 * 60 * 1000;

export function checkWhole(option: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return;
  throw invalidOption(`${option} (${String(value)}) must be a whole number, ${least} or more.`);
}

function leaseOf({ lease = {} }: MemoryBrokerOptions): LeaseKind {
  if (lease.kind === 'connection' || lease.kind === 'membership') return { kind: lease.kind };
  const { minMs = 1, maxMs = TWELVE_HOURS_MS, totalMs } = lease;
  checkWhole('lease.minMs', minMs, 1);
  checkWhole('lease.maxMs', maxMs, minMs);
  checkWhole('lease.totalMs', totalMs, minMs);
  return { kind: 'message', minMs, maxMs, totalMs };
}

export function scopeOf(options: MemoryBrokerOptions): ScopeLabel {
  const { ackProves = 'accepted', maxReleaseDelayMs = TWELVE_HOURS_MS, canReject = true, ordered = true } = options;
  const { deliveryLimit, maxReceive } = options;
  checkWhole('maxReleaseDelayMs', maxReleaseDelayMs, 0);
  checkWhole('deliveryLimit', deliveryLimit, 1);
  checkWhole('maxReceive', maxReceive, 1);
  return {
    broker: 'memory',
    mode: 'in-process',
    client: 'quittance/testing',
    lease: leaseOf(options),
    ackProves,
    redeliveredBy: 'a fault that a test injects',
    ordered,
    maxReleaseDelayMs,
    canReject,
    deliveryLimit,
    maxReceive,
  };
}
