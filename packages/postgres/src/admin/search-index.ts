import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { BUCKETS, SEGMENT_IDS, termsOf } from '../rules/search-terms.ts';

// Whoever writes a segment holds the cursor's row. See rules/search-terms.ts.

/** Carries a segment's ids from one statement to the next, as a range, and ends with the transaction. */
const SEGMENT = `current_setting('quittance.segment')::int8range`;
const LAST_ID = `(upper(${SEGMENT}) - 1)`;

/** A query for the range of the next segment to write: one that is out of date, or else a new one that is full. */
function nextSegment(s: string): string {
  return `
    (select int8range(first_id, last_id, '[]') as ids from ${s}.search_segments where rewrite_at <= now() order by rewrite_at limit 1)
    union all
    select int8range(first.id, first.id + ${SEGMENT_IDS})
    from ${s}.unfinished_cursor, lateral (select id from ${s}.operations where id > indexed_to order by id limit 1) first
    where first.id + ${SEGMENT_IDS} - 1 <= added_to
    limit 1`;
}

/** Has a row if `writeSegment` has something to do. */
export function segmentIsDue(s: string): Query {
  return { text: `select from (${nextSegment(s)}) due`, values: [] };
}

/** Waits until nobody is writing a segment, and keeps others from starting one. */
export function lockSearchIndex(s: string): Query {
  return { text: `select from ${s}.unfinished_cursor for update`, values: [] };
}

/** A statement that has the segments of some operations written again. It needs `lockSearchIndex`. */
export function outdateSegments(s: string, ids: string): string {
  return `update ${s}.search_segments set rewrite_at = '-infinity'
          where last_id = any(array(
            select (select min(last_id) from ${s}.search_segments where last_id >= id) from unnest(${ids}) id))`;
}

/** Writes every segment that is due. Once it resolves, none has a term of an operation that was erased before. */
export async function writeDueSegments(db: LedgerDb): Promise<void> {
  for (let wrote = true; wrote; ) wrote = await writeSegment(db, { waits: true });
}

/**
 * Writes the next segment, and says whether there was one. Unless it `waits`, it leaves that to whoever is at it already.
 * A segment is written again once its operations' retention has passed, which removes it if they have all been pruned.
 */
export async function writeSegment(db: LedgerDb, { waits }: { readonly waits: boolean }): Promise<boolean> {
  const s = db.schema.sql;
  const operations = `${s}.operations o where o.id between lower(${SEGMENT}) and ${LAST_ID}`;
  const statements = [
    `select set_config('work_mem', '32MB', true), set_config('enable_sort', 'off', true), set_config('quittance.indexing',
       exists (select from ${s}.unfinished_cursor for update ${waits ? '' : 'skip locked'})::text, true)`,
    `select set_config('quittance.segment', coalesce(
       (select ids from (${nextSegment(s)}) due where current_setting('quittance.indexing')::boolean), 'empty')::text, true)`,
    `with emptied as (
       delete from ${s}.search_buckets where bucket = any(array(select generate_series(0, ${BUCKETS - 1}))) and last_id = ${LAST_ID})
     delete from ${s}.search_segments where last_id = ${LAST_ID}`,
    `insert into ${s}.search_buckets (bucket, last_id, terms, ids)
     select term & ${BUCKETS - 1}, ${LAST_ID}, array_agg(term), array_agg(id) from (${termsOf(operations)}) terms group by 1`,
    `insert into ${s}.search_segments (first_id, last_id, rewrite_at)
     select lower(${SEGMENT}), ${LAST_ID}, greatest(max(retained_until), now()) + interval '1 day'
     from ${operations} having count(*) > 0`,
    `update ${s}.unfinished_cursor set indexed_to = greatest(indexed_to, ${LAST_ID}) where not isempty(${SEGMENT}) returning 1`,
  ];
  const results = await db.transact(statements.map((text): Query => ({ text, values: [] })));
  return results.at(-1)?.length === 1;
}
