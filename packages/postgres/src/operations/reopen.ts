import type { Admission } from '@quittance/core';
import { columns, IDENTITY } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { rebuildingSince } from '../rules/rebuilds.ts';
import { IS_IMPORTED } from '../rules/tombstones.ts';
import { listAgain } from '../rules/unfinished.ts';

/**
 * Reopens the operations whose effect a rebuild has removed. A conflicting payload reopens nothing. It waits for their
 * locks, since to pass one over would acknowledge its message and leave its rows missing.
 */
export function reopenForRebuild(s: string, admissions: readonly Admission[]): Query {
  const isRemoved = `o.effect_at < ${rebuildingSince(s, 'o')} and o.first_intent_at is null`;
  const arrived = (column: string): string => `(select ${column} from due where due.id = o.id order by n limit 1)`;
  return {
    text: `
      with due as materialized (
        select o.id, o.effect_id, a.version, a.hash, a.n
          from unnest($1::text[], $2::text[], $3::text[], $4::int[], $5::text[]) with ordinality
            as a (workflow, key, tenant, version, hash, n),
               lateral (select * from ${s}.operations
                         where workflow = a.workflow and key = a.key and tenant = a.tenant offset 0) o
         where exists (select from ${s}.rebuilds) and ${isRemoved}
           and (${IS_IMPORTED} or o.fingerprint_version <> a.version or o.fingerprint = decode(a.hash, 'hex'))
      ), reopened as (
        update ${s}.operations o
           set state = 'received', rebuilt = true, effect_id = null, effect_at = null, skipped = null, attempts = 0,
               interruptions = 0, alone = false, awaits_publication = false, checkpoint = null,
               fingerprint_version = case when ${IS_IMPORTED} then ${arrived('version')} else o.fingerprint_version end,
               fingerprint = case when ${IS_IMPORTED} then decode(${arrived('hash')}, 'hex') else o.fingerprint end
         where o.id = any(array(select id from ${s}.operations where id = any(array(select id from due))
                                order by id for no key update))
           and ${isRemoved}
        returning o.id, o.fence, ${arrived('effect_id')} as effect_id
      ), listed as (${listAgain(s, 'reopened')})
      insert into ${s}.transitions (operation_id, fence, kind, reason)
      select id, fence, 'rebuilt', format('Its first effect was %s.', effect_id) from reopened`,
    values: columns(
      admissions,
      ...IDENTITY,
      ({ fingerprint }) => fingerprint.version,
      ({ fingerprint }) => fingerprint.hash,
    ),
  };
}
