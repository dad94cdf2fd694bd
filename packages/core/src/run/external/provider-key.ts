import { derivedUuid } from '../../identify/derived-uuid.ts';
import type { Fingerprint, Identity, OperationSnapshot } from '../../ports/ledger/operation.ts';

/** The key that an operation's calls were last sent under, or else the one that its first call gets. */
export function providerKeyOf({ calls, identity, fingerprint }: OperationSnapshot): string {
  return calls?.providerKey ?? providerKey(identity, fingerprint);
}

/** The key that follows another, once an answer has asked for a new one. It too may never change. */
export function keyAfter(previous: string): string {
  return derivedUuid(['quittance next key', previous]);
}

/**
 * The key under which a provider knows an operation. It has the form of a UUID (version 8), which providers with
 * short or strict key formats take. Providers store it, so its derivation may never change.
 */
export function providerKey({ tenant, workflow, key }: Identity, stored: Fingerprint): string {
  return derivedUuid(['quittance', tenant, workflow, key, stored.version, stored.hash]);
}
