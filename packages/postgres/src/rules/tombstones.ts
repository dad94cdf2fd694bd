/** What stands for the id of an effect that a person says was made before its evidence was pruned. */
export const PRUNED_EFFECT = 'pruned';

/** SQL for the tombstone of the identity in row `alias`. Text holds no NUL, so no two identities join alike. */
export function tombstoneOf(alias: string): string {
  const parts = ['workflow', 'tenant', 'key'].map((part) => `convert_to(${alias}.${part}, 'UTF8')`);
  return `encode(substring(sha256(${parts.join(` || decode('00', 'hex') || `)}) for 16), 'hex')::uuid`;
}

/**
 * SQL for the trace of pruning that a message meets, under its own name or one that was moved to it, or null. Row
 * `alias` has its identity and `occurred_at`.
 */
export function gapOf(s: string, alias: string): string {
  return `coalesce(
    ${traceOf(s, alias)},
    (select min(${traceOf(s, 'former')})
       from (select r.former_workflow as workflow, coalesce(r.former_tenant, ${alias}.tenant) as tenant, ${alias}.key, ${alias}.occurred_at
               from ${s}.renames r
              where r.workflow = ${alias}.workflow and coalesce(r.tenant = ${alias}.tenant, true)) former))`;
}

/** A message without a time meets any watermark, since nothing shows that it came later than what was pruned. */
function traceOf(s: string, alias: string): string {
  return `coalesce(
    (select case when t.ended_list then 'pruned-ending' else 'tombstone' end from ${s}.tombstones t where t.hash = ${tombstoneOf(alias)}),
    (select 'watermark' from ${s}.watermarks w
      where w.workflow = ${alias}.workflow and w.tenant = ${alias}.tenant
        and (${alias}.occurred_at is null or ${alias}.occurred_at <= w.occurred_at)))`;
}
