import type { ActionRecord, Intervention } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';

/** Records an action before `work` begins, and how much it changed once that has ended. */
export async function recorded(
  db: LedgerDb,
  { action, terms, by, reason }: Pick<ActionRecord, 'action' | 'terms'> & Intervention,
  work: (actionId: string) => Promise<number>,
): Promise<number> {
  const s = db.schema.sql;
  const begin: Query<{ id: string }> = {
    text: `insert into ${s}.actions (action, actor, reason, terms) values ($1, $2, $3, $4::text::json)
           on conflict do nothing returning id::text as id`,
    values: [action, by, reason, JSON.stringify(terms)],
  };
  const [[row]] = await db.transact([begin]);
  // A preview starts one action, however often it is confirmed.
  if (!row) return 0;
  const done = await work(row.id);
  await db.transact([{ text: `update ${s}.actions set done = $2 where id = $1`, values: [row.id, done] }]);
  return done;
}

/** Who acts on messages in custody. */
export interface Actor extends Intervention {
  /** The bulk action that this is a part of. Without one, it is an action of its own. */
  readonly actionId?: string | undefined;
}

/** Each of these is SQL. */
interface Noted {
  readonly action: string;
  readonly by: string;
  readonly reason: string;
  /** A `jsonb` object, whose nulls are left out. */
  readonly terms: string;
  /** The id of the operation that it is about. */
  readonly operationId?: string;
  readonly done?: string;
  /** What follows FROM. It has one row if the decision was made, and otherwise none. */
  readonly from: string;
}

/** A statement for a CTE, which records a decision beside its change and returns its `id`. */
export function recordAction(
  s: string,
  { action, by, reason, terms, operationId = 'null', done = '1', from }: Noted,
): string {
  return `
    insert into ${s}.actions (action, actor, reason, terms, operation_id, done)
    select ${action}, ${by}::text, ${reason}::text, jsonb_strip_nulls(noted.terms || coalesce(named.name, '{}'))::json,
           noted.operation_id, noted.done
    from (select ${terms} as terms, ${operationId}::bigint as operation_id, ${done} as done from ${from}) noted
    left join lateral (select ${operationName(s, 'noted.operation_id')}::jsonb as name) named on true
    returning id`;
}

/** A statement for a CTE, which keeps the id and cause of each custody row in `letters` under an action. */
export function recordTouched(s: string, actionId: string, letters: string): string {
  return `
    insert into ${s}.action_messages (action_id, custody_id, operation_id, consumer, message_id, cause)
    select ${actionId}, id, operation_id, consumer, message_id, cause from ${letters}
    on conflict do nothing`;
}

/**
 * CTEs that record a decision about the custody rows in the CTE `letter`. They take who as `$1`, why as `$2`, and the id
 * of a bulk action or null as `$3`. `terms` is SQL for a `jsonb` object of what else was decided.
 */
export function recordLetters(s: string, action: ActionRecord['action'], terms = `'{}'::jsonb`): string {
  const own = recordAction(s, {
    action: `'${action}'`,
    by: '$1',
    reason: '$2',
    terms: `jsonb_build_object('custodyId', min(id)::text) || ${terms}`,
    operationId: 'min(operation_id)',
    done: 'count(*)',
    from: 'letter having $3::bigint is null and count(*) > 0',
  });
  return `own_action as (${own}), touched as (${recordTouched(s, 'coalesce($3, (select id from own_action))', 'letter')})`;
}

/** SQL for the name of the operation that has this id, as JSON, or null. */
export function operationName(s: string, id: string): string {
  return `(select json_build_object('workflow', workflow, 'key', key, 'tenant', nullif(tenant, ''))
           from ${s}.operations where id = ${id})`;
}

/** SQL for who last redrove custody row `c` and when, as JSON, or null. */
export function lastRedrive(s: string): string {
  return `(select json_build_object('by', actor, 'at', ${epochMs('at')})
           from ${s}.action_messages m, lateral (select * from ${s}.actions where id = m.action_id offset 0) a
           where m.custody_id = c.id and a.action = 'redrive' order by m.action_id desc limit 1)`;
}
