import { inDoubt } from './calls.ts';
import { knownAs, tombstoneOf } from './tombstones.ts';
import { IS_OPEN } from './unfinished.ts';

/**
 * SQL for the `FormerOperation`, as JSON, that has the `key`, `former_workflow` and `former_tenant` of row `a`, and meets
 * `condition`, in which it is `o`. An unfinished one always counts, since nobody can know what it will come to. A finished
 * one does not if `a` is `waived`, or if `hash` and `version` show that the payloads differ.
 */
export function formerOperation(s: string, condition = 'true'): string {
  const ofTenant = (tenant: string): string => `
    (select json_build_object('identity', json_build_object('tenant', tenant, 'workflow', workflow, 'key', key),
                              'unfinished', unfinished)
       from (select o.tenant, o.workflow, o.key, ${IS_OPEN} or ${inDoubt(s)} as unfinished,
                    o.fingerprint = decode(a.hash, 'hex') or o.fingerprint_version <> a.version as may_be_same
               from ${s}.operations o
              where o.key = a.key and o.workflow = a.former_workflow and ${tenant} and ${condition} offset 0) twin
      where unfinished or may_be_same and not a.waived order by unfinished desc, tenant limit 1)`;
  return `case when a.former_tenant is null then ${ofTenant('true')} else ${ofTenant('o.tenant = a.former_tenant')} end`;
}

/** SQL for the `FormerOperation`, as JSON, that is unfinished and was moved away from a name of row `alias`. */
export function movedAway(s: string, alias: string): string {
  return `
    (select json_build_object('identity', json_build_object('tenant', o.tenant, 'workflow', o.workflow, 'key', o.key),
                              'unfinished', true)
       from ${s}.operations o
      where o.id = any(array(select (select left_by from ${s}.tombstones where hash = ${tombstoneOf('known')})
                               from ${knownAs(s, alias)}))
        and (${IS_OPEN} or ${inDoubt(s)})
      order by o.id limit 1)`;
}

/** SQL that orders rows with such a `former` so that the last says most. */
export const UNFINISHED_LAST = `(former ->> 'unfinished')::boolean nulls first`;
