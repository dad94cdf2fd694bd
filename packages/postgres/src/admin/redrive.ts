import { type Identity, QuittanceError, type Redrive } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { refuseOlderWorkers } from '../migrations/version.ts';
import { interventionLock } from '../rules/custody-due.ts';
import { awaitsReplacement } from '../rules/drafts.ts';
import { listAgain } from '../rules/unfinished.ts';
import { type Actor, recordAction, recordLetters } from './actions.ts';
import { isAsChosen } from './bulk-choice.ts';

interface SomeLetters {
  readonly custodyIds: readonly string[];
  /** From a bulk action's choice. A row that has changed since is left alone. */
  readonly versions?: readonly string[];
}

/** It leaves an operation whose correction waits, or that would be refused, and the payload that is wrong would run. */
export async function redrive(
  db: LedgerDb,
  target: Identity | SomeLetters,
  { by, reason, separately = false, alreadyDone = false, compensated = false, actionId }: Redrive & Actor,
): Promise<number> {
  // They would find the same gap again, and give the message back to a person.
  if (alreadyDone) await refuseOlderWorkers(db, 'The step was not recorded as already done');
  const s = db.schema.sql;
  const {
    letters,
    among = 'true',
    operations,
    values,
    lock,
  } = 'custodyIds' in target ? someLetters(s, target) : oneOperation(s, target);
  const terms = `jsonb_build_object('separately', nullif(${separately}, false), 'alreadyDone', nullif(${alreadyDone}, false),
                                    'compensated', nullif(${compensated}, false))`;
  const reopening = recordAction(s, {
    action: `'redrive'`,
    by: '$1',
    reason: '$2',
    terms,
    operationId: 'id',
    from: 'reopened where not exists (select from letter)',
  });
  const query: Query<{ due: number; refused: boolean }> = {
    text: `
      with letter as (
        select id, operation_id, consumer, message_id, cause from ${s}.custody c
        where id = any(${letters}) and coalesce(due_at > clock_timestamp(), true) and ${among}
          and not ${awaitsReplacement(s, 'c.operation_id')}
        order by id for no key update
      ), ${recordLetters(s, 'redrive', terms)}, made_due as (
        update ${s}.custody c
        set due_at = statement_timestamp(), cause_since = statement_timestamp(),
            waived_in = waived_in || array(select gap_in where cause = 'retention-gap' and not ${alreadyDone}),
            done_in = done_in || array(select gap_in where cause = 'retention-gap' and ${alreadyDone}),
            separate_in = separate_in || array(
              select workflow from ${s}.operations where id = c.operation_id and c.cause = 'conflict' and ${separately})
        where id = any(array(select id from letter))
      ), reopened as (
        update ${s}.operations o
        set state = 'received', attempts = 0, interruptions = 0, alone = false, retry_at = null,
            review_since = null, lookups = 0, failure = null, handled = null, awaits_publication = false
        where id = any(${operations}) and (state = 'terminal-failure' or review_since is not null)
          and (handled is null or ${compensated}) and not ${awaitsReplacement(s, 'o.id')}
        returning id
      ), reopened_alone as (${reopening}
      ), hurried as (
        update ${s}.operations set retry_at = null
        where id = any(${operations}) and state = 'received' and review_since is null and exists (select from letter)
      ), listed as (${listAgain(s, 'reopened')}), recorded as (
        insert into ${s}.transitions (operation_id, custody_id, fence, kind, actor, reason)
        select operation_id, min(custody_id), (select fence from ${s}.operations where id = operation_id), 'redriven', $1, $2
        from (select operation_id, id as custody_id from letter union all select id, null from reopened) touched
        group by operation_id, case when operation_id is null then custody_id end
      )
      select count(*)::int as due, count(*) = 0 and not ${compensated} and exists (
               select from ${s}.operations where id = any(${operations}) and handled is not null) as refused
      from letter`,
    values: [by, reason, actionId ?? null, ...values],
  };
  const [, , [row]] = await db.transact([
    { text: `select from ${s}.operations where ${lock.text} order by id for no key update`, values: lock.values },
    interventionLock(s),
    query,
  ]);
  if (!row?.refused) return row?.due ?? 0;
  throw new QuittanceError(
    'COMPENSATED',
    'Nothing was redriven: the operation is compensated, and running it again would not undo what its onFailure did. ' +
      'To reopen it all the same, give `compensated: true`, or --compensated to the command.',
  );
}

/** SQL for the ids of the dead letters, and of the operations to reopen. Its values start at `$4`. */
interface Selection {
  readonly letters: string;
  /** What else a row `c` must meet. */
  readonly among?: string;
  readonly operations: string;
  /** Picks the operations to lock first. Its values start at `$1`. */
  readonly lock: { readonly text: string; readonly values: readonly unknown[] };
  readonly values: readonly unknown[];
}

function someLetters(s: string, { custodyIds, versions }: SomeLetters): Selection {
  // Other messages that wait for the same review would be left waiting for one that is over.
  const inReview = `array(
    select (select o.id from ${s}.operations o where o.id = c.operation_id and o.review_since is not null)
    from ${s}.custody c where c.id = any($4::bigint[]) and c.cause <> 'conflict')`;
  return {
    letters: `$4::bigint[] || array(select id from ${s}.custody where operation_id = any(${inReview}) and cause <> 'conflict')`,
    // A conflicting payload never alters the operation whose key it shares.
    operations: `array(select operation_id from letter where cause <> 'conflict')`,
    lock: {
      text: `id = any(array(select operation_id from ${s}.custody where id = any($1::bigint[])))`,
      values: [custodyIds],
    },
    values: [custodyIds],
    ...(versions && { among: isAsChosen(s, '$5', true), values: [custodyIds, versions] }),
  };
}

function oneOperation(s: string, { workflow, key, tenant }: Identity): Selection {
  const operations = `array(select id from ${s}.operations where workflow = $4 and key = $5 and tenant = $6)`;
  return {
    letters: `array(select id from ${s}.custody where operation_id = any(${operations}))`,
    operations,
    lock: { text: 'workflow = $1 and key = $2 and tenant = $3', values: [workflow, key, tenant] },
    values: [workflow, key, tenant],
  };
}
