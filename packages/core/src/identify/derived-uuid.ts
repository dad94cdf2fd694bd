import { hash } from 'node:crypto';
import { canonicalJson } from './canonical.ts';

/** A UUID (version 8) that is the same for the same parts. Others store these, so this may never change. */
export function derivedUuid(parts: ReadonlyArray<string | number | null>): string {
  const bytes = hash('sha256', canonicalJson(parts), 'buffer');
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x80, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
