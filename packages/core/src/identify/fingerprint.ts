import { hash } from 'node:crypto';
import type { FingerprintPolicy } from '../handler/policy.ts';
import type { Fingerprint } from '../ports/ledger/operation.ts';
import { canonicalJson } from './canonical.ts';

/**
 * The fingerprint under a version, or `undefined` if that version is not known. Throws if its `pick` cannot read the
 * payload. `decoded` must be as it was decoded, untouched by a schema or a handler.
 */
export function fingerprintOf(policy: FingerprintPolicy, decoded: unknown, version: number): Fingerprint | undefined {
  const pick = policy.picks.get(version);
  // A record with no body has no text to hash, and no JSON has the empty text.
  if (pick && decoded === undefined) return { version, hash: hash('sha256', '', 'hex') };
  return pick && { version, hash: digest(pick(decoded)) };
}

/** The payload's fingerprint under each version whose `pick` can read it, the current one first. */
export function knownFingerprints(policy: FingerprintPolicy, decoded: unknown): Fingerprint[] {
  return [...policy.picks.keys()].flatMap((version) => {
    try {
      return fingerprintOf(policy, decoded, version) ?? [];
    } catch {
      return [];
    }
  });
}

/** Names a contract or a scope label by its content. */
export function shortHash(value: unknown): string {
  return digest(value).slice(0, 16);
}

function digest(value: unknown): string {
  return hash('sha256', canonicalJson(value), 'hex');
}
