import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { TransactionSettings } from './driver.ts';

export interface LeasePolicy {
  readonly durationMs: number;
  readonly capMs: number;
  readonly stallAfterMs: number;
}

export interface RetryPolicy {
  readonly attempts: number;
  /** The delay after the given failed attempt. `random` is at least 0 and below 1. */
  delayMs(attemptNumber: number, random: number, error: unknown): number;
  /** For how long in a row an operation may be put off with no attempt spent. */
  readonly withinMs: number;
}

export interface FingerprintPolicy {
  readonly version: number;
  /** What each known version takes from the decoded payload, the current one included. */
  readonly picks: ReadonlyMap<number, (decoded: unknown) => unknown>;
}

export interface VersionPolicy {
  readonly versions: readonly string[];
  readonly read: (decoded: unknown, delivery: DeliveryInfo) => unknown;
}

/** What an `external` handler has declared about its provider. */
export interface Provider {
  readonly windowMs: number | undefined;
  readonly absentAfterMs: number | undefined;
  /** How long one call may be under way. */
  readonly capMs: number;
  /** How many lookups may settle nothing. 0 where the provider cannot be asked. */
  readonly maxLookups: number;
}

/** The options that every kind of handler has, checked and with their defaults filled in. */
export interface HandlerPolicy extends TransactionSettings<unknown> {
  readonly workflow: string;
  /** Set where nothing is to be decoded, and the payload is `undefined`. */
  readonly ignoresBody?: true;
  readonly schema: StandardSchemaV1 | undefined;
  readonly key: (payload: unknown, delivery: DeliveryInfo) => unknown;
  readonly tenant: ((payload: unknown, delivery: DeliveryInfo) => unknown) | undefined;
  /** The tenant of all its operations, which is the empty string for none. Absent where it depends on the message. */
  readonly fixedTenant: string | undefined;
  readonly accepts: VersionPolicy | undefined;
  readonly occurredAt: ((payload: unknown, delivery: DeliveryInfo) => unknown) | undefined;
  readonly fingerprint: FingerprintPolicy;
  readonly lease: LeasePolicy;
  readonly retry: RetryPolicy;
  /** The most that all attempts and their delays can take. A delay that is a function counts as none. */
  readonly longestRunMs: number;
  readonly retentionMs: number;
  readonly redact: ((reason: string) => string) | undefined;
  /** The handler's share of the acknowledgment contract. */
  readonly contract: Readonly<Record<string, unknown>>;
}
