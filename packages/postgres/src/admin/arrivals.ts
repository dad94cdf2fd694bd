import type { Arrivals } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { SCAN_DEADLINE_MS } from './list.ts';

/** Ids rise with time, give or take the length of a transaction. */
const SLACK_MS = 60_000;

export async function arrivals(db: LedgerDb, spanMs: number, spans: number): Promise<Arrivals[]> {
  const s = db.schema.sql;
  const [[{ now = 0, id = '0' } = {}]] = await db.transact([firstSince(s, spanMs * spans + SLACK_MS)]);
  const start = (Math.floor(now / spanMs) - spans + 1) * spanMs;
  const count: Query<{ ms: number; total: number; open: number; failed: number }> = {
    text: `
      select ${epochMs('span')} as ms, total, open, failed
        from (select date_bin($2::text::interval, created_at, 'epoch') as span, count(*)::int as total,
                     (count(*) filter (where ${IS_OPEN}))::int as open,
                     (count(*) filter (where state = 'terminal-failure'))::int as failed
                from ${s}.operations o where id >= $1 group by 1) counted`,
    values: [id, `${spanMs} milliseconds`],
  };
  const [rows] = await db.transact([count], { deadlineMs: SCAN_DEADLINE_MS });
  return Array.from({ length: spans }, (_, index) => {
    const at = start + index * spanMs;
    const { total = 0, open = 0, failed = 0 } = rows.find(({ ms }) => ms === at) ?? {};
    return { at: new Date(at), done: total - open - failed, open, failed };
  });
}

/** The time is not indexed, so the first id of the last `ms` is found by halving. */
function firstSince(s: string, ms: number): Query<{ now: number; id: string }> {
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
      select ${epochMs('now()')} as now, coalesce(max(low), 0)::text as id from bounds`,
    values: [ms],
  };
}
