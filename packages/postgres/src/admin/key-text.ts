import { invalidOption, MAX_IDENTITY_BYTES, textFlaw } from '@quittance/core';

/** A key or a tenant as a handler would have it. An error names its place, and never its text. */
export function identityText(where: string, part: 'key' | 'tenant', value: unknown): string {
  const isText = typeof value === 'string' || typeof value === 'bigint' || Number.isSafeInteger(value);
  const flaw = isText ? textFlaw(String(value), MAX_IDENTITY_BYTES[part]) : 'is not a string or a safe whole number';
  if (flaw !== undefined) throw invalidOption(`${where} ${flaw}.`);
  return String(value);
}
