import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKeys, checkSyncFunction, checkText, invalidOption, kindOf } from '../options/check.ts';
import { formatDuration, parseDuration } from '../options/duration.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { Duration } from '../ports/duration.ts';
import { MAX_IDENTITY_BYTES } from '../ports/ledger/operation.ts';
import { checkTransactionSettings, TRANSACTION_SETTINGS, type TransactionSettings } from './driver.ts';
import { type FingerprintOptions, resolveFingerprint } from './fingerprint-options.ts';
import { type LeaseOptions, resolveLease } from './lease-options.ts';
import type { HandlerPolicy } from './policy.ts';
import { type RetryOptions, resolveRetry } from './retry-options.ts';
import { type AcceptsOptions, resolveAccepts } from './version-options.ts';

/** What a handler is given: the output of its schema, or `unknown` where it has none. */
export type PayloadOf<Schema> = Schema extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<Schema> : unknown;

type InputOf<Schema> = Schema extends StandardSchemaV1 ? StandardSchemaV1.InferInput<Schema> : unknown;

/** `undefined` is allowed so that a header can be returned as it is. A message that gives it is refused. */
type IdentityPart<Payload> = (payload: Payload, delivery: DeliveryInfo) => string | number | bigint | undefined;

/** The options that every kind of handler takes. */
export interface HandlerOptions<Schema extends StandardSchemaV1 | undefined = undefined> {
  /** Names the work. It is part of every operation's identity: under a new name, old messages would run again. */
  readonly workflow: string;
  /** Any Standard Schema, such as Zod's, Valibot's or ArkType's. A payload that fails it is dead-lettered. */
  readonly schema?: Schema;
  /** What makes two messages the same operation. It must give the same result whenever a message is seen. */
  readonly key: IdentityPart<PayloadOf<Schema>>;
  /** Keeps apart the keys of different customers. */
  readonly tenant?: string | IdentityPart<PayloadOf<Schema>> | undefined;
  /** What must happen, in words, for whoever reads the evidence. */
  readonly effect?: string | undefined;
  /** Who looks after the operations that need a person. */
  readonly owner?: string | undefined;
  /** The message versions that it understands. Any other, or none, is dead-lettered before the schema sees it. */
  readonly accepts?: AcceptsOptions | undefined;
  /**
   * The message's own time, the same in every copy: a `Date`, ISO text with an offset, or epoch milliseconds. With it,
   * pruning leaves one watermark in place of a tombstone per key.
   */
  readonly occurredAt?:
    | ((payload: PayloadOf<Schema>, delivery: DeliveryInfo) => Date | string | number | undefined)
    | undefined;
  readonly fingerprint?: FingerprintOptions<InputOf<Schema>> | undefined;
  readonly lease?: LeaseOptions | undefined;
  readonly retry?: RetryOptions | undefined;
  /** How long evidence is kept at least. Default `'30d'`. */
  readonly retention?: Duration | undefined;
  /**
   * Rewrites a reason before it is stored or logged. If it throws or returns no string, the reason is withheld.
   *
   * By then, values of the payload and the headers have become `[redacted]` where they stand in quotes, and anywhere if
   * they have 12 or more characters, or 6 or more with a digit. The operation's key and ordinary field names stay.
   */
  readonly redact?: ((reason: string) => string) | undefined;
}

const SHARED_OPTIONS = [
  'workflow',
  'schema',
  'key',
  'tenant',
  'effect',
  'owner',
  'accepts',
  'occurredAt',
  'fingerprint',
  'lease',
  'retry',
  'retention',
  'redact',
] satisfies Array<keyof HandlerOptions>;

/** Checks the shared options of a handler of this `kind`, which checks the values of its `ownOptions` itself. */
export function resolvePolicy<Schema extends StandardSchemaV1 | undefined>(
  kind: string,
  typed: HandlerOptions<Schema> & TransactionSettings<unknown>,
  ownOptions: readonly string[],
): HandlerPolicy {
  checkKeys(`${kind}()`, typed, [...SHARED_OPTIONS, ...TRANSACTION_SETTINGS, 'ackAfter', 'onFailure', ...ownOptions]);
  checkTransactionSettings(typed);
  const { driver, isolationLevel } = typed;
  // The payload's type ends here. It holds because these functions are only ever given the schema's output.
  const options = typed as HandlerOptions<StandardSchemaV1 | undefined>;
  const { schema, key, tenant, effect, owner, occurredAt, retention = '30d', redact } = options;
  const workflow = checkText('workflow', options.workflow, { maxBytes: MAX_IDENTITY_BYTES.workflow });
  checkSyncFunction('key', key);
  if (schema !== undefined) checkSchema(schema);
  if (occurredAt !== undefined) checkSyncFunction('occurredAt', occurredAt);
  if (redact !== undefined) checkSyncFunction('redact', redact);

  const accepts = resolveAccepts(options.accepts);
  const fingerprint = resolveFingerprint(options.fingerprint);
  const lease = resolveLease(options.lease);
  const retry = resolveRetry(options.retry);
  const retentionMs = parseDuration('retention', retention);
  const longestRunMs = retry.policy.attempts * lease.capMs + retry.totalDelayMs;
  checkRetention(retentionMs, longestRunMs);

  return {
    workflow,
    schema,
    key,
    tenant: resolveTenant(tenant),
    fixedTenant: typeof tenant === 'function' ? undefined : (tenant ?? ''),
    accepts: accepts.policy,
    occurredAt,
    fingerprint: fingerprint.policy,
    lease,
    retry: retry.policy,
    driver,
    isolationLevel,
    longestRunMs,
    retentionMs,
    redact,
    // A function is noted, never quoted: its source changes with each build, and the contract's hash must not.
    contract: {
      kind,
      workflow,
      schema: schema?.['~standard'].vendor ?? null,
      tenant: typeof tenant === 'function' ? 'function' : (tenant ?? null),
      effect: effect === undefined ? null : checkText('effect', effect),
      owner: owner === undefined ? null : checkText('owner', owner),
      accepts: accepts.terms,
      occurredAt: occurredAt !== undefined,
      fingerprint: fingerprint.terms,
      lease,
      retry: retry.terms,
      retentionMs,
      redact: redact !== undefined,
      driver: driver?.name ?? null,
      isolationLevel: isolationLevel ?? null,
    },
  };
}

function checkSchema(schema: StandardSchemaV1 | null): void {
  if (typeof schema?.['~standard']?.validate === 'function') return;
  throw invalidOption(
    `schema must be a Standard Schema, but it is ${kindOf(schema)} with no ~standard.validate. ` +
      'Pass the schema itself, from a library such as Zod, Valibot or ArkType.',
  );
}

function resolveTenant(tenant: HandlerOptions['tenant']): HandlerPolicy['tenant'] {
  if (tenant === undefined) return undefined;
  if (typeof tenant === 'function') {
    checkSyncFunction('tenant', tenant);
    return tenant;
  }
  checkText('tenant', tenant, { maxBytes: MAX_IDENTITY_BYTES.tenant });
  return () => tenant;
}

function checkRetention(retentionMs: number, longestRunMs: number): void {
  if (retentionMs > longestRunMs) return;
  throw invalidOption(
    `retention (${formatDuration(retentionMs)}) must be longer than the ${formatDuration(longestRunMs)} that all ` +
      'attempts and their delays can take. Raise it, or lower retry.attempts, retry.delay or lease.cap.',
  );
}
