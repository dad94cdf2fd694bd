import type { CustodyEntry, SearchOptions, SearchResult } from '@quittance/core';
import type { Query } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';
import type { Stored } from '../database/stored-json.ts';
import { traceLeftBy } from '../rules/tombstones.ts';
import { custodyEntryJson } from './custody-list.ts';
import { withOperation } from './custody-rows.ts';
import { isSame } from './search-candidates.ts';

// What a search finds that has no operation.

export function loneMessages(s: string, messageId: string, limit: number): Query<{ entry: Stored<CustodyEntry> }> {
  return {
    text: `select ${custodyEntryJson(s)} as entry
           from (select * from ${s}.custody
                 where operation_id is null and message_id is not null and ${isSame('message_id', '$1::text')}
                 limit ${limit}) c ${withOperation(s)}`,
    values: [messageId],
  };
}

/**
 * A tombstone is the hash of a whole name, so it tries each workflow that has run or been imported, with no tenant or its
 * fixed one. An erasure from every workflow has the empty name.
 */
export function tracesOfKey(
  s: string,
  key: string,
  { workflow, tenant }: SearchOptions,
): Query<{ trace: Stored<SearchResult['traces'][number]> }> {
  return {
    text: `
      with known (workflow, tenant) as (
        select terms ->> 'workflow', nullif(terms ->> 'tenant', 'function') from ${s}.contracts
        union select json_array_elements_text(terms -> 'workflows'), terms ->> 'tenant' from ${s}.actions where action = 'import'
      ), names as (
        select distinct name as workflow, coalesce($3::text, fixed) as tenant, $1::text as key
        from known, unnest(array[workflow, '']) name, unnest(array[coalesce(tenant, ''), '']) fixed
        where $4::boolean and name in (coalesce($2::text, name), '')
      )
      select json_build_object('workflow', nullif(workflow, ''), 'tenant', nullif(tenant, ''),
                               'trace', trace) as trace
      from names, lateral (select ${traceLeftBy(s, 'names')} as trace offset 0) found
      where trace is not null and not exists (select from ${s}.operations o
                        where o.key = names.key and o.workflow = names.workflow and o.tenant = names.tenant offset 0)
      order by workflow, tenant`,
    values: [workflow, tenant].every((name) => name === undefined || isStorable(name))
      ? [key, workflow ?? null, tenant ?? null, true]
      : [key, null, null, false],
  };
}
