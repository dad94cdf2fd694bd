import type { Arrivals } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';
import { indexedTo, notAckedIds } from '../rules/search-terms.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { BOUNDED } from './bounds.ts';

/** Ids rise with time, give or take the length of a transaction. */
const SLACK_MS = 60_000;
const SAMPLES = 3_000;
/** Up to so many that are open or have failed are counted one by one. More than that show in a sample. */
const MOST_NOT_ACKED = 10_000;

interface Counts {
  readonly ms: number;
  readonly total: number;
  readonly open: number;
  readonly failed: number;
}

/** The operations from the id `first` on, which span `ids` ids, with the length of a bar. */
interface Range {
  readonly first: string;
  readonly ids: number;
  readonly spanMs: number;
}

/** Too many to read are estimated from a sample. A few failures would not show in that, so those are counted. */
export async function arrivals(db: LedgerDb, spanMs: number, spans: number): Promise<Arrivals[]> {
  const s = db.schema.sql;
  const [[found]] = await db.transact([firstSince(s, spanMs * spans + SLACK_MS)]);
  const { now = 0, first = '0', ids = 0 } = found ?? {};
  const range = { first, ids, spanMs };
  const estimated = ids > BOUNDED.read;
  const queries = estimated ? [sample(s, range), notAcked(s, range)] : [countsOf(from(s, first), range)];
  const results = await db.transact([IN_INDEX_ORDER, ...queries], { deadlineMs: SCAN_DEADLINE_MS });
  const [, all = [], few = []] = results as [unknown, Counts[], Array<Counts & { whole: boolean }>?];
  const start = (Math.floor(now / spanMs) - spans + 1) * spanMs;
  return Array.from({ length: spans }, (_, index) => {
    const at = start + index * spanMs;
    const [sampled, counted] = [all, few].map((rows) => rows.find(({ ms }) => ms === at));
    const [open = 0, failed = 0] = (['open', 'failed'] as const).map((kind) =>
      Math.max(counted?.[kind] ?? 0, few[0]?.whole ? 0 : (sampled?.[kind] ?? 0)),
    );
    const done = Math.max(0, (sampled?.total ?? 0) - open - failed);
    return { at: new Date(at), done, open, failed, ...(estimated && { estimated }) };
  });
}

function from(s: string, first: string): string {
  return `${s}.operations o where id >= ${first}`;
}

/** Each of the operations `o` counts as `weight`. */
function countsOf(operations: string, { spanMs }: Range, weight = 1): Query<Counts> {
  const count = (condition: string): string => `round(${weight} * count(*) filter (where ${condition}))::int`;
  return {
    text: `
      select ${epochMs('span')} as ms, total, open, failed
      from (select date_bin('${spanMs} milliseconds', created_at, 'epoch') as span, ${count('true')} as total,
                   ${count(IS_OPEN)} as open, ${count(`state = 'terminal-failure'`)} as failed
            from ${operations} group by 1) counted`,
    values: [],
  };
}

/** One id from each stretch, at a place in it that no rhythm of the traffic can share. */
function sample(s: string, range: Range): Query<Counts> {
  const stretch = Math.ceil(range.ids / SAMPLES);
  const picked = `select ${range.first} + n::bigint * ${stretch} + abs(hashint4(n) % ${stretch})
                  from generate_series(0, ${SAMPLES - 1}) n`;
  return countsOf(`${s}.operations o where id = any(array(${picked}))`, range, stretch);
}

/** Counts of the operations that may be open or have failed, and whether those are all of them. */
function notAcked(s: string, range: Range): Query<Counts & { whole: boolean }> {
  const floor = `(select max(id) - ${BOUNDED.read} from ${s}.operations)`;
  const readAfter = `greatest(${indexedTo(s)}, ${floor})`;
  const operations = `
    (select created_at, state from ${s}.operations where id > ${readAfter}
     union all
     select created_at, state from ${s}.operations where id = any(array(select id from listed))) o`;
  return {
    text: `
      with listed as materialized (
        select id from (${notAckedIds(s)}) every where id between ${range.first} and ${readAfter} limit ${MOST_NOT_ACKED})
      select *, ${indexedTo(s)} >= ${floor} and (select count(*) from listed) < ${MOST_NOT_ACKED} as whole
      from (${countsOf(operations, range).text}) counts`,
    values: [],
  };
}

/** The time is not indexed, so the first id of the last `ms` is found by halving. */
function firstSince(s: string, ms: number): Query<{ now: number; first: string; ids: number }> {
  return {
    text: `
      with recursive bounds (low, high) as (
        select min(id), max(id) from ${s}.operations
         union all
        select case when early then middle + 1 else low end, case when early then high else middle end
          from bounds, lateral (select low + (high - low) / 2 as middle) m,
               lateral (select created_at < now() - $1::float8 * interval '1 millisecond' as early
                          from ${s}.operations where id >= middle order by id limit 1) probe
         where low < high
      )
      select ${epochMs('now()')} as now, coalesce(max(low), 0)::text as first,
             coalesce(max(high) - max(low) + 1, 0)::float8 as ids
      from bounds`,
    values: [ms],
  };
}
