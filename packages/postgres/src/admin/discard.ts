import type { CustodyRef } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { boundIds, inCustody, neededByEffect } from '../rules/binding.ts';
import { failForGood, isRunning } from '../rules/state.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { type Actor, recordLetters } from './actions.ts';

/**
 * It spares a message that a worker is running, and one whose effect exists or may exist, since that could not be
 * recorded without it. An open operation whose last message it takes fails for good, or nobody would hold it.
 * `among` is SQL that the row `c` must still meet.
 */
export async function discard(
  db: LedgerDb,
  { custodyId }: CustodyRef,
  { by, reason, actionId }: Actor,
  among = 'true',
): Promise<boolean> {
  const s = db.schema.sql;
  const bound = `(select ${boundIds(s)} from ${s}.custody c where c.id = $1)::bigint[]`;
  const lock: Query = {
    text: `select from ${s}.operations where id = any(${bound}) order by id for no key update`,
    values: [custodyId],
  };
  const query: Query = {
    text: `
      with letter as (
        delete from ${s}.custody c
        where c.id = $4 and ${among} and (c.claimed_until > clock_timestamp()) is not true and not ${neededByEffect(s)}
        returning c.id, c.operation_id, c.consumer, c.message_id, c.cause, ${boundIds(s)} as bound
      ), ${recordLetters(s, 'discard')}, ended as (
        update ${s}.operations o set ${failForGood('A person discarded its message.')}
        where o.id = any((select bound from letter)::bigint[]) and ${IS_OPEN} and not ${isRunning(s)}
          and not ${inCustody(s, 'held.id <> $4')}
      )
      insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
      select d.operation_id, d.id, o.fence, 'discarded', $1, $2
      from letter d left join ${s}.operations o on o.id = d.operation_id
      returning id`,
    values: [by, reason, actionId ?? null, custodyId],
  };
  const [, rows] = await db.transact([lock, query]);
  return rows.length > 0;
}
