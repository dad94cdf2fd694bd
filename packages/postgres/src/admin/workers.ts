import { type HeartbeatReply, type Incident, messageOf, type WorkerReport, type WorkerStatus } from '@quittance/core';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs, fromNow } from '../database/time.ts';
import { FORMAT } from '../migrations/index.ts';
import { withoutMessage } from '../rules/holders.ts';
import { followUnfinished, openAmong } from '../rules/unfinished.ts';
import { listed, lossIncidents } from './incidents.ts';
import { pausesQuery, toPauses } from './pauses.ts';
import { segmentIsDue, writeSegment } from './search-index.ts';

interface WorkerRow {
  readonly report: WorkerReport;
  readonly started_ms: number;
  readonly seen_ms: number;
}

/** It also clears away the workers that died, without waiting for one that is being cleared already. */
export async function report(
  db: LedgerDb,

  worker: WorkerReport,
  forMs: number,
): Promise<HeartbeatReply> {
  const s = db.schema.sql;
  const renew: Query = {
    text: `
      with cleared as (
        delete from ${s}.workers
         where id in (select id from ${s}.workers where expires_at < now() and id <> $1 for update skip locked)
      )
      insert into ${s}.workers (id, report, expires_at) values ($1, $2::text::json, ${fromNow('$3')})
          on conflict (id) do update set report = excluded.report, seen_at = excluded.seen_at, expires_at = excluded.expires_at`,
    values: [worker.id, JSON.stringify({ ...worker, format: FORMAT }), forMs],
  };
  const losses: Query<{ incident: Stored<Incident> }> = { text: listed(s, lossIncidents(s)), values: [] };
  const [, pauses, lost, , , [followed], [segment]] = await db.transact([
    renew,
    pausesQuery(s),
    losses,
    IN_INDEX_ORDER,
    ...followUnfinished(s),
    segmentIsDue(s),
  ]);
  if (followed?.share) await db.transact([markWithoutMessage(s, followed.share)]);
  // A heartbeat that fails stops intake, which search is not worth. The next one tries again.
  const notIndexed = segment && (await writeSegment(db, { waits: false }).then(() => undefined, messageOf));
  return {
    pauses: toPauses(pauses),
    losses: lost.map((row) => revive(row.incident)),
    ...(notIndexed && { notIndexed }),
  };
}

/** Notes which of these listed operations have no message, so that nobody has to judge a long list to find them. */
function markWithoutMessage(s: string, ids: string): Query {
  const lone = `operation_id in (select id from lone)`;
  return {
    text: `
      with lone as materialized (${withoutMessage(s, openAmong(s, '$1::text::bigint[]'))})
      update ${s}.unfinished set no_message = not no_message
      where operation_id = any(array(
        select operation_id from ${s}.unfinished
        where operation_id = any($1::text::bigint[]) and no_message <> (${lone}) for no key update skip locked))`,
    values: [ids],
  };
}

export async function leave(db: LedgerDb, workerId: string): Promise<void> {
  await db.transact([{ text: `delete from ${db.schema.sql}.workers where id = $1`, values: [workerId] }]);
}

export function liveWorkers(s: string): Query<WorkerRow> {
  return {
    text: `
      select report, ${epochMs('started_at')} as started_ms, ${epochMs('seen_at')} as seen_ms
        from ${s}.workers where expires_at > clock_timestamp() order by started_at`,
    values: [],
  };
}

export function toWorkers(rows: readonly WorkerRow[]): WorkerStatus[] {
  return rows.map((row) => ({ ...row.report, startedAt: new Date(row.started_ms), seenAt: new Date(row.seen_ms) }));
}
