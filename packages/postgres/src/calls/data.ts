import type { Data, StoredData } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';

export interface Sealed {
  readonly data?: StoredData | undefined;
  readonly dropped?: string | undefined;
}

/** Never rejects: the answer that the data came with must be stored whatever becomes of it. */
export async function sealData({ bodies }: LedgerDb, given: Data | undefined): Promise<Sealed> {
  if (given === undefined || 'dropped' in given) return { dropped: given?.dropped };
  try {
    const stored = await bodies.toStored(Buffer.from(given.json));
    return { data: { base64: stored.toString('base64'), encrypted: bodies.encrypted } };
  } catch {
    // The error's own text can quote the data.
    return { dropped: "The ledger's encryption.encrypt failed on it." };
  }
}

export async function readData({ bodies }: LedgerDb, { base64, encrypted }: StoredData): Promise<unknown> {
  return JSON.parse(String(await bodies.fromStored(Buffer.from(base64, 'base64'), encrypted)));
}
