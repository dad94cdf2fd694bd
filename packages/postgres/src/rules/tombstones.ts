import { hash } from 'node:crypto';
import type { Identity } from '@quittance/core';

/** What stands for the id of an effect that a person says was made before its evidence was pruned. */
export const PRUNED_EFFECT = 'pruned';

/** The SET clause that makes an operation done on the word of an import. */
export const AS_IMPORTED = `
  state = 'effect-confirmed', owner = null, effect_id = 'imported', effect_at = clock_timestamp(),
  skipped = 'An earlier system had handled it, as an import of its key says.'`;

/** SQL for whether operation `o` is done on that word alone. */
export const IS_IMPORTED = `(o.effect_id = 'imported' and o.skipped is not null)`;

/** What a custody row keeps of a tenant, or of one of its keys, for an erasure to find it by. */
export function subjectHash(tenant: string, key?: string): string {
  return hash('sha256', JSON.stringify([tenant, key])).slice(0, 32);
}

/** Both hashes of an identity, as the text of a Postgres array. */
export function subjectHashes(identity: Identity | undefined): string | undefined {
  return identity && `{${subjectHash(identity.tenant)},${subjectHash(identity.tenant, identity.key)}}`;
}

/** SQL for the tombstone of the identity in row `alias`, with any `parts` in place of its own. */
export function tombstoneOf(alias: string, parts: Partial<Identity> = {}): string {
  const { workflow = `${alias}.workflow`, tenant = `${alias}.tenant`, key = `${alias}.key` } = parts;
  // Text holds no NUL, so no two identities join alike.
  const bytes = [workflow, tenant, key].map((part) => `convert_to(${part}, 'UTF8')`);
  return `encode(substring(sha256(${bytes.join(` || decode('00', 'hex') || `)}) for 16), 'hex')::uuid`;
}

/** Of the traces under several names, a message meets the one that comes first here. A move's own says least. */
const BY_WEIGHT = [
  'erased',
  'pruned-compensation',
  'pruned-ending',
  'imported',
  'tombstone',
  'pruned-failure',
  'tenantless-import',
  'moved',
  'watermark',
];

/** SQL for a FROM item `known` of the identity in row `alias`, and of each name that was moved to it. */
export function knownAs(s: string, alias: string): string {
  return `
    (select ${alias}.workflow, ${alias}.tenant, ${alias}.key, ${alias}.occurred_at
     union all
     select r.former_workflow, coalesce(r.former_tenant, ${alias}.tenant), ${alias}.key, ${alias}.occurred_at
       from ${s}.renames r
      where r.workflow = ${alias}.workflow and coalesce(r.tenant = ${alias}.tenant, true)) known`;
}

/**
 * SQL for the trace that a message meets, under its own name or one that was moved to it: a `Gap`, `imported` or null.
 * Row `alias` has its identity and `occurred_at`. It looks under the names `known` that meet `condition`.
 *
 * Only an import acknowledges a message without asking anyone. So one under an earlier name counts as a plain tombstone
 * where a move may have taken it on: if another of the names has a tombstone, or this one has itself been moved.
 */
export function gapOf(s: string, alias: string, condition = 'true'): string {
  const isDoubtfulImport = `
    found.trace = 'imported' and (found.workflow, found.tenant) <> (${alias}.workflow, ${alias}.tenant)
    and (bool_or(found.trace in ('tombstone', 'moved')) over () or ${wasMovedOn(s, alias)})`;
  return `
    (select case weighed.trace when 'moved' then 'tombstone' else weighed.trace end
       from (select case when ${isErased(s, alias)} or ${isErased(s, 'found')} then 'erased'
                         when ${isDoubtfulImport} then 'tombstone' else found.trace end as trace
               from (select known.*, coalesce(${traceOf(s, 'known')}, ${tenantlessImport(s, 'known')}) as trace
                       from ${knownAs(s, alias)} where ${condition} offset 0) found
              where found.trace is not null offset 0) weighed
      order by array_position('{${BY_WEIGHT.join()}}'::text[], weighed.trace) limit 1)`;
}

/**
 * SQL for whether operation `o` would hide a trace if it were given the name in row `alias`, which also has its
 * `occurred_at`. Only a new operation is checked for one. Those under the names that it has, or has had, are its own.
 */
export function wouldHideTrace(s: string, alias: string): string {
  const isOwn = `
    (known.workflow, known.tenant, known.key) = (o.workflow, o.tenant, o.key)
    or exists (select from ${s}.tombstones t where t.hash = ${tombstoneOf('known')} and t.left_by = o.id and t.kind is null)`;
  return `${gapOf(s, alias, `not (${isOwn})`)} is not null`;
}

/** SQL for the `Trace` that the identity in row `alias` has left, or null. */
export function traceLeftBy(s: string, alias: string): string {
  return `(select case when ${isErased(s, alias)} then 'erased' else coalesce(nullif(own.kind, 'failed'), 'pruned') end
           from ${s}.tombstones own where own.hash = ${tombstoneOf(alias)})`;
}

/**
 * A hash cannot be found by its tenant, nor by its key alone. So an erasure leaves a tombstone with an empty name for
 * "every workflow" or "every key", and each trace that this covers counts as erased.
 */
function isErased(s: string, alias: string): string {
  const wider = [{}, { workflow: `''` }, { key: `''` }, { workflow: `''`, key: `''` }];
  const hashes = wider.map((parts) => tombstoneOf(alias, parts));
  return `exists (select from ${s}.tombstones t where t.hash in (${hashes.join(', ')}) and t.kind = 'erased')`;
}

/** SQL for whether the workflow and tenant in row `alias` have been given another name. */
function wasMovedOn(s: string, alias: string): string {
  return `exists (
    select from ${s}.renames r
     where r.former_workflow = ${alias}.workflow and coalesce(r.former_tenant = ${alias}.tenant, true)
       and (r.workflow <> ${alias}.workflow or r.tenant <> ${alias}.tenant) offset 0)`;
}

/** A key that was imported with no tenant may be any tenant's. */
function tenantlessImport(s: string, alias: string): string {
  return `(select 'tenantless-import' from ${s}.tombstones t
            where ${alias}.tenant <> '' and t.hash = ${tombstoneOf(alias, { tenant: `''` })} and t.kind = 'imported')`;
}

/** A message without a time meets any watermark, since nothing shows that it came later than what was pruned. */
function traceOf(s: string, alias: string): string {
  return `coalesce(
    (select case when t.kind = 'erased' then 'erased'
                 when t.kind = 'failed' then case when t.ended_list then 'pruned-compensation' else 'pruned-failure' end
                 when t.ended_list then 'pruned-ending'
                 else coalesce(t.kind, case when t.left_by is null then 'tombstone' else 'moved' end) end
       from ${s}.tombstones t where t.hash = ${tombstoneOf(alias)}),
    (select 'watermark' from ${s}.watermarks w
      where w.workflow = ${alias}.workflow and w.tenant = ${alias}.tenant
        and (${alias}.occurred_at is null or ${alias}.occurred_at <= w.occurred_at)))`;
}
