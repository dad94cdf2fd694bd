import { hash } from 'node:crypto';

/** A placement names its tenant by this, so that it can outlast an erasure. */
export function tenantHash(tenant: string): string {
  return hash('sha256', tenant).slice(0, 32);
}

/** The same in SQL. */
export function tenantHashOf(tenant: string): string {
  return `encode(substring(sha256(convert_to(${tenant}, 'UTF8')) for 16), 'hex')::uuid`;
}

/** SQL for whether a person has placed a tenant. Its tombstones may then stand for operations that are on its old shard. */
export function hasMoved(s: string, tenant: string): string {
  return `exists (select from ${s}.placements p where p.tenant = ${tenantHashOf(tenant)} and p.version > 1 offset 0)`;
}
