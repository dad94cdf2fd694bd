import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { FingerprintPolicy, HandlerPolicy } from '../handler/policy.ts';
import { kindOf } from '../options/check.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import { type Fingerprint, type Identity, MAX_IDENTITY_BYTES } from '../ports/ledger/operation.ts';
import { textFlaw } from '../privacy/text.ts';
import { andThen, type MaybePromise } from '../time/maybe-promise.ts';
import { fingerprintOf } from './fingerprint.ts';
import { readTime } from './message-time.ts';
import { readVersion } from './message-version.ts';
import { validate } from './validate.ts';

export interface Identified {
  readonly identity: Identity;
  readonly fingerprint: Fingerprint;
  /** The schema's output, or the decoded value where there is no schema. */
  readonly payload: unknown;
  /** Set where the handler has `occurredAt`. */
  readonly occurredAt: Date | undefined;
  /** Set where the handler has `accepts`. */
  readonly messageVersion: string | undefined;
}

/** Says which operation a message asks for. Never throws or rejects. The schema may change `decoded` in place. */
export function identify(
  policy: HandlerPolicy,
  decoded: unknown,
  delivery: DeliveryInfo,
): MaybePromise<Identified | Refusal> {
  const messageVersion = policy.accepts && readVersion(policy.accepts, decoded, delivery);
  if (messageVersion instanceof Refusal) return messageVersion;

  // Taken before the schema can change anything, but judged after it, since the schema explains a bad payload better.
  const fingerprint = currentFingerprint(policy.fingerprint, decoded);
  return andThen(policy.schema ? validate(policy.schema, decoded) : { value: decoded }, (valid) => {
    if (valid instanceof Refusal) return valid;
    if (fingerprint instanceof Refusal) return fingerprint;
    return withIdentity(policy, { payload: valid.value, fingerprint, messageVersion }, delivery);
  });
}

function withIdentity(
  policy: HandlerPolicy,
  { payload, fingerprint, messageVersion }: Omit<Identified, 'identity' | 'occurredAt'>,
  delivery: DeliveryInfo,
): Identified | Refusal {
  const key = readPart('key', policy.key, payload, delivery);
  if (key instanceof Refusal) return key;
  const tenant = policy.tenant === undefined ? '' : readPart('tenant', policy.tenant, payload, delivery);
  if (tenant instanceof Refusal) return tenant;
  const occurredAt = policy.occurredAt && readTime(policy.occurredAt, payload, delivery);
  if (occurredAt instanceof Refusal) return occurredAt;
  return { identity: { tenant, workflow: policy.workflow, key }, fingerprint, payload, occurredAt, messageVersion };
}

function currentFingerprint(policy: FingerprintPolicy, decoded: unknown): Fingerprint | Refusal {
  try {
    return fingerprintOf(policy, decoded, policy.version) ?? new Refusal('invalid', 'The fingerprint has no pick.');
  } catch (error) {
    return new Refusal('invalid', `The payload has no fingerprint: ${messageOf(error)}`);
  }
}

function readPart(
  part: 'key' | 'tenant',
  read: HandlerPolicy['key'],
  payload: unknown,
  delivery: DeliveryInfo,
): string | Refusal {
  try {
    const value = read(payload, delivery);
    const flaw = flawOf(value, MAX_IDENTITY_BYTES[part]);
    return flaw === undefined ? String(value) : new Refusal('no-key', `The ${part} ${flaw}.`);
  } catch (error) {
    return new Refusal('no-key', `The ${part} function threw: ${messageOf(error)}`);
  }
}

function flawOf(value: unknown, maxBytes: number): string | undefined {
  if (typeof value === 'string' || typeof value === 'bigint') return textFlaw(String(value), maxBytes);
  if (typeof value === 'number') {
    return Number.isSafeInteger(value) ? undefined : 'is a number but not a safe integer, so it may have lost digits';
  }
  if (value === undefined || value === null) return 'is missing';
  return `is ${kindOf(value)}, not a string, a number or a bigint`;
}
