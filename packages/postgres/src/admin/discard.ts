import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { boundIds, inCustody, lockBound, neededByEffect } from '../rules/binding.ts';
import { lockRows } from '../rules/custody-due.ts';
import { failForGood, isRunning } from '../rules/state.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { type Actor, recordLetters } from './actions.ts';
import { isAsChosen } from './bulk-choice.ts';

/**
 * It spares a message that a worker is running, and one whose effect exists or may exist, since that could not be
 * recorded without it. An open operation whose last message it takes fails for good, or nobody would hold it.
 * With `versions`, it also spares a row that has changed since it was chosen. Resolves to how many have gone.
 */
export async function discard(
  db: LedgerDb,
  custodyIds: readonly string[],
  { by, reason, actionId }: Actor,
  versions?: readonly string[],
): Promise<number> {
  const s = db.schema.sql;
  const query: Query<{ count: number }> = {
    text: `
      with letter as (
        delete from ${s}.custody c
        where c.id = any($4::bigint[]) and ${versions ? isAsChosen(s, '$5', false) : 'true'}
          and (c.claimed_until > clock_timestamp()) is not true and not ${neededByEffect(s)}
        returning c.id, c.operation_id, c.consumer, c.message_id, c.cause, ${boundIds(s)} as bound
      ), ${recordLetters(s, 'discard')}, ended as (
        update ${s}.operations o set ${failForGood('A person discarded its message.')}
        where o.id = any(array(select unnest(bound) from letter)) and ${IS_OPEN} and not ${isRunning(s)}
          and not ${inCustody(s, 'held.id not in (select id from letter)')}
      ), recorded as (
        insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
        select operation_id, id, (select fence from ${s}.operations o where o.id = operation_id), 'discarded', $1, $2
        from letter
      )
      select count(*)::int as count from letter`,
    values: [by, reason, actionId ?? null, custodyIds, ...(versions ? [versions] : [])],
  };
  const [, , [row]] = await db.transact([lockBound(s, custodyIds), lockRows(s, custodyIds), query]);
  return row?.count ?? 0;
}
