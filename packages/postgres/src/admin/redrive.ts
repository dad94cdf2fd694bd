import type { CustodyRef, Identity, Redrive } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { interventionLock } from '../rules/custody-due.ts';
import { listAgain } from '../rules/unfinished.ts';
import { type Actor, recordLetters } from './actions.ts';

export async function redrive(
  db: LedgerDb,
  target: Identity | CustodyRef,
  { by, reason, separately = false, alreadyDone = false, actionId }: Redrive & Actor,
): Promise<number> {
  const s = db.schema.sql;
  const { letters, operation, values, lock } = 'custodyId' in target ? oneLetter(s, target) : oneOperation(s, target);
  const query: Query<{ due: number }> = {
    text: `
      with letter as (
        select id, operation_id, consumer, message_id, cause from ${s}.custody
        where ${letters} and coalesce(due_at > clock_timestamp(), true)
         order by id for no key update
      ), ${recordLetters(s, 'redrive')}, made_due as (
        update ${s}.custody c
           set due_at = clock_timestamp(), cause_since = clock_timestamp(),
               waived_in = waived_in || array(select gap_in where cause = 'retention-gap' and not ${alreadyDone}),
            done_in = done_in || array(select gap_in where cause = 'retention-gap' and ${alreadyDone}),
               separate_in = separate_in || array(
                 select workflow from ${s}.operations where id = c.operation_id and c.cause = 'conflict' and ${separately})
         where id in (select id from letter)
      ), reopened as (
        update ${s}.operations
           set state = 'received', attempts = 0, interruptions = 0, alone = false, retry_at = null,
               review_since = null, lookups = 0
         where id = ${operation} and (state = 'terminal-failure' or review_since is not null)
        returning id
      ), hurried as (
        update ${s}.operations set retry_at = null
        where id = ${operation} and state = 'received' and review_since is null and exists (select from letter)
      ), listed as (${listAgain(s, 'reopened')}), recorded as (
        insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
        select touched.operation_id, min(touched.custody_id), o.fence, 'redriven', $1, $2
          from (select operation_id, id as custody_id from letter union all select id, null from reopened) touched
          left join ${s}.operations o on o.id = touched.operation_id
         group by touched.operation_id, o.fence
      )
      select count(*)::int as due from letter`,
    values: [by, reason, actionId ?? null, ...values],
  };
  const [, , [row]] = await db.transact([
    { text: `select from ${s}.operations where ${lock} for no key update`, values },
    { text: `select ${interventionLock(s)}` },
    query,
  ]);
  return row?.due ?? 0;
}

/** SQL that picks the dead letters and the operation to reopen. Its values start at `$4`. */
interface Selection {
  readonly letters: string;
  readonly operation: string;
  /** Picks the operation to lock first. Its values start at `$1`. */
  readonly lock: string;
  readonly values: readonly unknown[];
}

function oneLetter(s: string, { custodyId }: CustodyRef): Selection {
  // A conflicting payload never alters the operation whose key it shares.
  const operation = `(select operation_id from letter where id = $4 and cause <> 'conflict')`;
  // Other messages that wait for the same review would be left waiting for one that is over.
  const letters = `(id = $4 or cause <> 'conflict' and operation_id = (
    select o.id from ${s}.custody c join ${s}.operations o on o.id = c.operation_id
    where c.id = $4 and c.cause <> 'conflict' and o.review_since is not null))`;
  return {
    letters,
    operation,
    lock: `id = (select operation_id from ${s}.custody where id = $1)`,
    values: [custodyId],
  };
}

function oneOperation(s: string, { workflow, key, tenant }: Identity): Selection {
  const operation = `(select id from ${s}.operations where workflow = $4 and key = $5 and tenant = $6)`;
  return {
    letters: `operation_id = ${operation}`,
    operation,
    lock: 'workflow = $1 and key = $2 and tenant = $3',
    values: [workflow, key, tenant],
  };
}
