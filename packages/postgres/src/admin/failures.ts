import {
  type CustodyFilter,
  checkFlag,
  checkKeys,
  type Failures,
  type FailuresOptions,
  parseDuration,
  TREND_SPANS,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMicros, epochMs } from '../database/time.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { errorOf, FAILED_AT, groupId } from '../rules/failures.ts';
import { BOUNDED, type Bounds, EXACT } from './bounds.ts';
import { FILTER_KEYS, type Selection, selectionOf } from './custody-filter.ts';
import {
  deadLetterCauses,
  deadLetterErrors,
  deadLettersOfError,
  newestDeadLetters,
  withOperation,
} from './custody-rows.ts';
import { requireNames } from './names.ts';

/** How many of each error are read, however many of the others have been. */
const FEWEST = 50;

/** SQL for what `groupsOf` needs of custody row `c` and its operation `o`, beside the `error`. */
export const GROUPED_BY = `c.id, c.cause, o.workflow, case when o.id is null then c.consumer end as consumer, ${FAILED_AT} as failed_at`;

/** A query for each `FailureGroup` of some rows, as the JSON `item`, and its `size`. `more` adds fields. */
export function groupsOf(s: string, rows: string, more: readonly string[] = []): string {
  const fields = [
    `'id', ${groupId('error', 'workflow', 'consumer')}, 'workflow', workflow, 'consumer', consumer, 'cause', cause`,
    `'reason', (select reason from ${s}.custody last where last.id = (max(array[${epochMicros('r.failed_at')}, r.id]))[2])`,
    `'count', count(*), 'firstAt', ${epochMs('min(failed_at)')}, 'lastAt', ${epochMs('max(failed_at)')}`,
    ...more,
  ];
  return `select count(*) as size, json_build_object(${fields.join(', ')}) as item
          from ${rows} r group by error, cause, workflow, consumer`;
}

export async function failures(db: LedgerDb, filter: CustodyFilter, options: FailuresOptions): Promise<Failures> {
  checkKeys('failures', filter, FILTER_KEYS);
  checkKeys('failures', options, ['trendOver', 'exact']);
  const trendMs = parseDuration('failures: trendOver', options.trendOver ?? '24h', { minMs: 1_000 });
  const bounds = checkFlag('failures: exact', options.exact ?? false) ? EXACT : BOUNDED;
  const selection = selectionOf(db.schema.sql, 'failures', filter);
  await requireCurrentSchema(db);
  const query = failuresQuery(db.schema.sql, selection, trendMs / TREND_SPANS, bounds);
  const [, [row]] = await db.transact([IN_INDEX_ORDER, query], { deadlineMs: SCAN_DEADLINE_MS });
  const found = revive<Failures>(row?.failures ?? {});
  if (found.groups.length === 0) await requireNames(db, filter);
  return found;
}

/**
 * It reads the newest of one error after another, each with half of what is left of the bound. So an error that has a
 * million dead letters hides no other.
 */
function failuresQuery(
  s: string,
  { where, values, error }: Selection,
  spanMs: number,
  { counted, judged }: Bounds,
): Query<{ failures: Stored<Failures> }> {
  const spans = Array.from({ length: TREND_SPANS }, (_, index) => `count(*) filter (where spans_ago = ${index})`);
  const rows = `(
    select g.error, ${GROUPED_BY}, greatest(0, floor(date_part('epoch', now() - ${FAILED_AT}) * 1000 / ${spanMs})) as spans_ago
    from (${deadLettersOfError(s, 'g.error', '0', 'desc')} offset 0) c ${withOperation(s)} where ${where} limit g.allowed)`;
  const more = [`'trend', array[${spans.reverse()}]`, `'atLeast', nullif(sum(count(*)) over () = g.allowed, false)`];
  return {
    text: `
      with recursive errors as materialized (
        ${error === undefined ? someErrors(s, judged) : `select array[${error}::bigint] as ids, false as cut`}
      ), counted (place, spent, cut, groups) as (
        select 0, 0::numeric, cut, null::json from errors
        union all
        select place + 1, spent + seen, seen = g.allowed, found.groups
        from counted, errors,
             lateral (select ids[place + 1] as error, greatest(${FEWEST}, (${counted} - spent) / 2)::bigint as allowed) g,
             lateral (select coalesce(sum(size), 0) as seen, json_agg(item) as groups from (${groupsOf(s, rows, more)}) each) found
        where place < cardinality(ids)
      )
      select json_build_object(
        'at', ${epochMs('now()')}, 'atLeast', (select true from counted where cut limit 1),
        'groups', array(select item from counted, json_array_elements(groups) item
                        order by (item ->> 'count')::bigint desc, item ->> 'id')) as failures`,
    values,
  };
}

/** A query for the `ids` of the errors. Where there are too many, those of the newest dead letters are among them. */
function someErrors(s: string, most: number): string {
  return `
    select array(select unnest(ids)
                 union
                 select ${errorOf(s)} from ${deadLetterCauses(s)} g, lateral (${newestDeadLetters(s, 'g.value')} limit ${most}) c
                 where cardinality(ids) = ${most}) as ids,
           cardinality(ids) = ${most} as cut
    from (select array(select value from ${deadLetterErrors(s)} each limit ${most}) as ids offset 0) first`;
}
