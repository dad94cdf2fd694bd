import { inDoubt } from './calls.ts';
import { IS_OPEN } from './unfinished.ts';

/**
 * SQL for the `FormerOperation`, as JSON, that has the `key`, `former_workflow`, `former_tenant` and payload of row `a`,
 * and meets `condition`, in which it is `o`. Payloads count as the same unless `hash` and `version` show that they differ.
 * Where `a` is `waived`, only an unfinished one counts: a person cannot know what it will come to.
 */
export function formerOperation(s: string, condition = 'true'): string {
  const ofTenant = (tenant: string): string => `
    (select json_build_object('identity', json_build_object('tenant', tenant, 'workflow', workflow, 'key', key),
                              'unfinished', unfinished)
       from (select o.tenant, o.workflow, o.key, ${IS_OPEN} or ${inDoubt(s)} as unfinished from ${s}.operations o
              where o.key = a.key and o.workflow = a.former_workflow and ${tenant} and ${condition}
                and (o.fingerprint = decode(a.hash, 'hex') or o.fingerprint_version <> a.version) offset 0) twin
      where unfinished or not a.waived order by unfinished desc, tenant limit 1)`;
  return `case when a.former_tenant is null then ${ofTenant('true')} else ${ofTenant('o.tenant = a.former_tenant')} end`;
}

/** SQL that orders rows with such a `former` so that the last says most. */
export const UNFINISHED_LAST = `(former ->> 'unfinished')::boolean nulls first`;
