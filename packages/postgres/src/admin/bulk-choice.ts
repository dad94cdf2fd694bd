import { type BulkPlan, type CustodyFilter, checkFlag, type LeftOut } from '@quittance/core';
import { neededByEffect } from '../rules/binding.ts';
import { effectUnsettled } from '../rules/calls.ts';
import { isUnchangedSince, versionOf } from '../rules/failures.ts';
import { namedIds, selectionOf } from './custody-filter.ts';
import { withOperation } from './custody-rows.ts';

// Which messages a bulk action takes. Its preview and the action itself ask in the same words.

/** SQL for a moment at which the ledger is seen. */
export interface Moment {
  readonly at: string;
  readonly snapshot: string;
  readonly lastId?: string;
}

export interface Choice {
  /**
   * CTEs that end in `chosen`: each row's `id`, its `version`, why it is `left_out` or null, whether it `matches` the
   * filter, and a `unit` that is the same for rows that must be taken together. They run under `IN_INDEX_ORDER`.
   */
  readonly sql: string;
  /** SQL for the error that all of them have, if the filter says. */
  readonly error: string | undefined;
  readonly values: readonly unknown[];
}

/** SQL for whether custody row `c` waits for the review of its operation `o`. */
const IN_REVIEW = `(c.cause <> 'conflict' and o.review_since is not null)`;

export function checkPlan(call: string, { action, separately = false, alreadyDone = false }: BulkPlan): BulkPlan {
  return {
    action,
    ...(checkFlag(`${call}: separately`, separately) && { separately }),
    ...(checkFlag(`${call}: alreadyDone`, alreadyDone) && { alreadyDone }),
  };
}

/** A redrive ends a review, so it also takes the other copies that wait for that review. */
export function choiceOf(
  s: string,
  call: string,
  filter: CustodyFilter,
  plan: BulkPlan,
  { moment, limit }: { readonly moment?: Moment | undefined; readonly limit?: number | undefined },
): Choice {
  const wasSeen = moment ? isUnchangedSince(moment.snapshot, moment.at) : 'true';
  const among = moment?.lastId === undefined ? wasSeen : `c.id <= ${moment.lastId} and ${wasSeen}`;
  const { ids, error, values } = selectionOf(s, call, filter, { among, now: moment?.at });
  const takesCopies = plan.action === 'redrive' ? IN_REVIEW : 'false';
  const sql = `
    matching as materialized (
      select c.id, ${versionOf('c')} as version, ${whyLeftOut(s, filter, plan)} as left_out,
             case when ${takesCopies} then o.id end as review
      from ${s}.custody c ${withOperation(s)}
      where c.id = any(array(${ids(limit === undefined ? undefined : { after: undefined, limit })}))
    ), copies as materialized (
      select c.id, ${versionOf('c')} as version, min(c.id) over (partition by c.operation_id) as unit
      from (select * from ${s}.custody where operation_id = any(array(select review from matching where left_out is null and review is not null)) offset 0) c
      where c.cause <> 'conflict' and coalesce(c.due_at > now(), true) and ${wasSeen}
    ), chosen as materialized (
      select id, min(version) as version, case when bool_and(left_out is not null) then min(left_out) end as left_out,
             bool_or(matches) as matches, min(unit) as unit
      from (select id, version, left_out, true as matches, id as unit from matching
            union all select id, version, null, false, unit from copies) both_lists
      group by id
    )`;
  return { sql, error, values };
}

/** The dead letters `c` that match and meet a condition, for an action that judges each again by itself. */
export function choiceWhere(s: string, call: string, filter: CustodyFilter, among: string): Choice {
  const { ids, error, values } = selectionOf(s, call, filter, { among });
  const sql = `chosen as (select id, id || ':' as version, null as left_out, true as matches, id as unit from (${ids()}) each)`;
  return { sql, error, values };
}

/**
 * SQL for whether custody row `c` is still one of the `versions` that were chosen. With `copies`, no other dead letter
 * may have come to wait for its review, since that would be left waiting for one that is over.
 */
export function isAsChosen(s: string, versions: string, copies: boolean): string {
  const isChosen = (row: string): string => `${versionOf(row)} = any(${versions}::text[])`;
  if (!copies) return isChosen('c');
  return `${isChosen('c')} and not exists (
    select from ${s}.operations o where o.id = c.operation_id and ${IN_REVIEW} and exists (
      select from (select * from ${s}.custody where operation_id = o.id offset 0) copy
      where copy.cause <> 'conflict' and copy.due_at is null and not ${isChosen('copy')}) offset 0)`;
}

export function namesMessages(filter: CustodyFilter): boolean {
  return filter.key !== undefined || namedIds(filter) !== undefined;
}

/** SQL for the first `LeftOut` that holds for row `c`. What may have had its effect is taken only if the filter names it. */
function whyLeftOut(s: string, filter: CustodyFilter, { action, separately, alreadyDone }: BulkPlan): string {
  const redrives = action === 'redrive';
  const namesGaps = filter.cause !== undefined || namedIds(filter) !== undefined;
  const reasons: Record<Exclude<LeftOut, 'gone'>, string | false | undefined> = {
    due: redrives && 'c.due_at <= now()',
    running: !redrives && 'c.claimed_until > now()',
    'open-effect': !redrives && neededByEffect(s),
    conflict: redrives && !separately && `c.cause = 'conflict'`,
    'not-a-conflict': separately && `c.cause <> 'conflict'`,
    'not-a-gap': alreadyDone && `c.cause <> 'retention-gap'`,
    'retention-gap': !namesGaps && `c.cause = 'retention-gap'`,
    abandoned: !separately && !namesMessages(filter) && `o.state = 'terminal-failure' and ${effectUnsettled(s)}`,
  };
  const cases = Object.entries(reasons).map(([why, holds]) => (holds ? `when ${holds} then '${why}'` : ''));
  return `case ${cases.join(' ')} end`;
}
