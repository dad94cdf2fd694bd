import { hash } from 'node:crypto';
import { canonicalJson } from '../../identify/canonical.ts';
import type { Fingerprint, Identity, OperationSnapshot } from '../../ports/ledger/operation.ts';

/** The key that an operation's calls have been sent under, or else the one that its first call gets. */
export function providerKeyOf({ calls, identity, fingerprint }: OperationSnapshot): string {
  return calls?.providerKey ?? providerKey(identity, fingerprint);
}

/**
 * The key under which a provider knows an operation. It has the form of a UUID (version 8), which providers with
 * short or strict key formats take. Providers store it, so its derivation may never change.
 */
export function providerKey({ tenant, workflow, key }: Identity, stored: Fingerprint): string {
  const bytes = hash(
    'sha256',
    canonicalJson(['quittance', tenant, workflow, key, stored.version, stored.hash]),
    'buffer',
  );
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x80, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
