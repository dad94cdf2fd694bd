import {
  type BulkPlan,
  type CustodyFilter,
  checkChoice,
  checkCount,
  checkKeys,
  type FailureActions,
  invalidOption,
  PREVIEWED_MESSAGES,
  type Preview,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMicros, epochMs, fromMicros } from '../database/time.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { errorOf } from '../rules/failures.ts';
import { checkPlan, choiceOf, type Moment } from './bulk-choice.ts';
import { FILTER_KEYS, namedIds } from './custody-filter.ts';
import { custodyEntryJson } from './custody-list.ts';
import { withOperation } from './custody-rows.ts';
import { GROUPED_BY, groupsOf } from './failures.ts';
import { requireNames } from './names.ts';
import { type Sight, sightOf, tokenOf } from './preview-token.ts';

const NOW: Moment = { at: 'statement_timestamp()', snapshot: '(select pg_current_snapshot())' };

interface Seen {
  readonly preview: Stored<Omit<Preview, 'token' | 'limited'>>;
  readonly sight: Sight;
  readonly matching: number;
}

/** One statement reads the messages and the snapshot in which it saw them. */
export async function preview(
  db: LedgerDb,
  ...[filter, options]: Parameters<FailureActions['preview']>
): Promise<Preview> {
  checkKeys('preview', filter, FILTER_KEYS);
  checkKeys('preview', options, [
    'action',
    'limit',
    ...(options?.action === 'discard' ? [] : ['separately', 'alreadyDone']),
  ]);
  if (options.action === undefined) throw invalidOption("preview: action must be 'redrive' or 'discard'.");
  checkChoice('preview: action', options.action, ['redrive', 'discard']);
  const plan = checkPlan('preview', options);
  const limit = options.limit === undefined ? undefined : checkCount('preview: limit', options.limit);
  const s = db.schema.sql;
  const { sql, error = errorOf(s), values } = choiceOf(s, 'preview', filter, plan, { moment: NOW, limit });
  await requireCurrentSchema(db);

  const taken = `(
    select ${error} as error, ${GROUPED_BY} from ${s}.custody c ${withOperation(s)}
    where c.id = any(array(select id from chosen where left_out is null)) offset 0)`;
  const query: Query<Seen> = {
    text: `
      with ${sql}
      select json_build_object(
               'at', ${epochMs(NOW.at)}, 'matched', count(*) filter (where left_out is null),
               'groups', array(select item from (${groupsOf(s, taken)}) each order by size desc, item ->> 'id'),
               'messages', array(
                 select ${custodyEntryJson(s)} from ${s}.custody c ${withOperation(s)}
                 where c.id = any(array(select id from chosen where left_out is null order by id limit ${PREVIEWED_MESSAGES}))
                 order by c.id),
               'leftOut', array(select json_build_object('why', left_out, 'count', count(*)) from chosen
                                where left_out is not null group by left_out order by left_out)) as preview,
             json_build_object('atMicros', ${epochMicros(NOW.at)}::text, 'snapshot', ${NOW.snapshot}::text,
                               'lastId', coalesce(max(id) filter (where matches), 0)::text) as sight,
             (count(*) filter (where matches))::int as matching
      from chosen`,
    values,
  };
  const [, [ledger], rows] = await db.transact([IN_INDEX_ORDER, ledgerOid(s), query], { deadlineMs: SCAN_DEADLINE_MS });
  const { preview: stored, sight, matching } = rows[0] as Seen;
  if (matching === 0) await requireNames(db, filter);
  const found = revive(stored);
  const limited = matching === limit;
  const gone = limited ? 0 : (namedIds(filter)?.length ?? matching) - matching;
  return {
    token: tokenOf(sight, { ledger: String(ledger?.oid), filter, plan }),
    ...found,
    leftOut: gone > 0 ? [...found.leftOut, { why: 'gone', count: gone }] : found.leftOut,
    ...(limited && { limited }),
  };
}

/** When the preview that gave this token was taken. Rejects unless it was of this filter and plan, on this ledger. */
export async function momentOf(db: LedgerDb, token: string, filter: CustodyFilter, plan: BulkPlan): Promise<Moment> {
  const [[ledger]] = await db.transact([ledgerOid(db.schema.sql)]);
  const subject = { ledger: String(ledger?.oid), filter, plan };
  const { atMicros, snapshot, lastId } = sightOf(`${plan.action}All`, token, subject);
  return { at: fromMicros(atMicros), snapshot: `'${snapshot}'::pg_snapshot`, lastId };
}

function ledgerOid(s: string): Query<{ oid: string }> {
  return {
    text: `select concat(oid, ' ', ${dollarQuoted(`${s}.custody`)}::regclass::oid) as oid
           from pg_database where datname = current_database()`,
    values: [],
  };
}
