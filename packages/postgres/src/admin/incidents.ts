import {
  checkChoice,
  type Dismissal,
  INCIDENT_CAUSES,
  type Incident,
  invalidOption,
  type OperationRef,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { effectUnsettled } from '../rules/calls.ts';
import { withoutMessage } from '../rules/holders.ts';
import { NEEDS_PERSON } from '../rules/prunable.ts';
import { failForGood } from '../rules/state.ts';
import { likelyWithoutMessage, openAmong } from '../rules/unfinished.ts';
import { operationName, recordAction } from './actions.ts';
import { BOUNDED } from './bounds.ts';
import type { Paging } from './paging.ts';

const ID = /^(loss|anomaly|operation)-(\d{1,18})$/;

/** A query for each loss of commits that nobody has dismissed, as an incident. */
export function lossIncidents(s: string, losses = `${s}.losses`): string {
  return `select 'loss-' || id as id, 'lost-commits' as cause, reason, since, until, null::bigint as operation_id
          from ${losses} where dismissed_at is null`;
}

/** A query for the incidents, up to about `most` of each kind. It runs under `IN_INDEX_ORDER`. */
export function allIncidents(s: string, most: number): string {
  const anomalies = `(select * from ${s}.anomalies a where ${NEEDS_PERSON} order by a.id limit ${most}) a`;
  return incidentsAmong(s, anomalies, likelyWithoutMessage(s, most));
}

/** A query for the losses, and the incidents among some anomalies `a` and some open operations `o`. */
function incidentsAmong(s: string, anomalies: string, operations: string): string {
  return `
    ${lossIncidents(s)}
    union all
    select 'anomaly-' || a.id, a.kind, a.reason, a.at, null, a.operation_id from ${anomalies} where ${NEEDS_PERSON}
    union all
    select 'operation-' || id, 'no-message', 'It is open, and no worker, custody row or broker is known to have its message.',
           since, null, id
    from (${withoutMessage(s, operations)}) lone`;
}

/** A query for some `incidents` as JSON, the oldest first. */
export function listed(s: string, incidents: string): string {
  return `
    select json_build_object(
      'id', i.id, 'cause', i.cause, 'reason', i.reason, 'since', ${epochMs('i.since')}, 'until', ${epochMs('i.until')},
      'operation', ${operationName(s, 'i.operation_id')}) as incident
    from (${incidents}) i order by i.since, i.id`;
}

export async function listIncidents(
  db: LedgerDb,
  cause: Incident['cause'] | undefined,
  { limit }: Paging,
): Promise<Incident[]> {
  const s = db.schema.sql;
  const query: Query<{ incident: Stored<Incident> }> = {
    text: `${listed(s, `select * from (${allIncidents(s, Math.max(limit, BOUNDED.judged))}) every where cause = coalesce($2, cause)`)} limit $1`,
    values: [limit, cause === undefined ? null : checkChoice('incidents: cause', cause, INCIDENT_CAUSES)],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map((row) => revive(row.incident));
}

export async function incidentsOf(db: LedgerDb, { workflow, key, tenant = '' }: OperationRef): Promise<Incident[]> {
  const s = db.schema.sql;
  const id = `(select id from ${s}.operations where workflow = $1 and key = $2 and tenant = $3)`;
  const anomalies = `(select * from ${s}.anomalies where operation_id = ${id}) a`;
  const incidents = incidentsAmong(s, anomalies, openAmong(s, `array[${id}]`));
  const query: Query<{ incident: Stored<Incident> }> = {
    text: listed(s, `select * from (${incidents}) every where operation_id is not null`),
    values: [workflow, key, tenant],
  };
  const [rows] = await db.transact([query]);
  return rows.map((row) => revive(row.incident));
}

export async function dismiss(
  db: LedgerDb,
  id: unknown,
  { by, reason, nothingLost = false }: Dismissal,
): Promise<boolean> {
  const [, kind, serial] = ID.exec(String(id)) ?? [];
  if (!kind) throw invalidOption('dismiss: id must be that of an incident from ledger.incidents(), such as loss-1.');
  if (nothingLost && kind !== 'loss') throw invalidOption('dismiss: nothingLost is only for lost commits.');
  const s = db.schema.sql;
  const change = {
    loss: `dismissed as (
      update ${s}.losses set dismissed_at = coalesce(dismissed_at, clock_timestamp()), nothing_lost = ${nothingLost}
      where id = $1 and (dismissed_at is null or ${nothingLost} and not nothing_lost) returning null::bigint as operation_id)`,
    anomaly: `dismissed as (
      update ${s}.anomalies a set dismissed_at = clock_timestamp() where a.id = $1 and ${NEEDS_PERSON} returning operation_id)`,
    operation: `dismissed as (
      update ${s}.operations o set ${failForGood('A person dismissed it, since it had no message.')}
      where o.id = $1 and o.id in (select id from (${withoutMessage(s, openAmong(s, 'array[$1]'))}) lone)
        and not ${effectUnsettled(s)}
      returning o.id as operation_id, o.fence
    ), noted as (
      insert into ${s}.transitions (operation_id, fence, kind, actor, reason)
      select operation_id, fence, 'terminal', $2::text, $3::text from dismissed)`,
  }[kind];
  const lock: Query = {
    text: `select from ${s}.operations where id = $1 and ${kind === 'operation'} for no key update`,
    values: [serial],
  };
  const noted = recordAction(s, {
    action: `'dismiss'`,
    by: '$2',
    reason: '$3',
    terms: '$4::text::jsonb',
    operationId: 'operation_id',
    from: 'dismissed',
  });
  const query: Query = {
    text: `with ${change} ${noted}`,
    values: [serial, by, reason, JSON.stringify({ incident: id, ...(nothingLost && { nothingLost }) })],
  };
  const [, rows] = await db.transact([lock, query]);
  return rows.length > 0;
}
