import type { Evidence, Identity } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { publications } from '../rules/outbox.ts';
import { extended } from '../rules/snapshot.ts';
import { publicState } from '../rules/state.ts';
import { ownerOf } from './custody-filter.ts';
import { custodyEntryJson } from './custody-list.ts';

/** A message that loops can be delivered without end, and its evidence must stay readable. */
const LIST_LIMIT = 1000;

/** One statement, so that all of it comes from one snapshot. */
export async function inspect(db: LedgerDb, { workflow, key, tenant }: Identity): Promise<Evidence | undefined> {
  const s = db.schema.sql;
  const query: Query<{ evidence: Stored<Evidence> }> = {
    text: `
      select json_build_object(
        'workflow', o.workflow, 'key', o.key, 'tenant', nullif(o.tenant, ''), 'state', ${publicState(s)},
        'messageVersion', o.message_version,
        'fingerprint', ${fingerprintJson('o')},
        'contract', json_build_object(
          'hash', o.contract, 'terms', (select terms::text from ${s}.contracts where hash = o.contract)),
        'fence', o.fence, 'attempts', o.attempts,
        'lease', json_build_object(
          'owner', o.owner,
          'startedAt', ${epochMs('o.lease_started_at')},
          'expiresAt', ${epochMs(`coalesce(${extended(s, 'expires_at')}, o.lease_expires_at)`)},
          'extensions', coalesce(${extended(s, 'extensions')}, 0)),
        'effect', case when o.effect_id is not null then
          json_build_object('id', o.effect_id, 'at', ${epochMs('o.effect_at')}, 'skipped', o.skipped, 'skipsRest', o.skips_rest) end,
        'onFailure', case when o.on_failure_at is not null or o.failure is not null and o.effect_id is null then
          json_build_object('cause', o.failure -> 'cause', 'at', ${epochMs('o.on_failure_at')}, 'handled', o.handled) end,
        'reason', o.reason, 'retryAt', ${epochMs('o.retry_at')},
        'deliveries', ${latest(deliveries(s))},
        'conflicts', ${latest(conflicts(s))},
        'calls', ${latest(calls(s))},
        'review', case when o.review_since is not null then json_build_object(
          'since', ${epochMs('o.review_since')},
          'owner', ${ownerOf(s)}) end,
        'publications', ${latest(publications(s))},
        'anomalies', ${latest(anomalies(s))},
        'history', ${latest(history(s))},
        'custody', ${latest(custody(s))},
        'retainedUntil', ${epochMs('o.retained_until')}
      ) as evidence
        from ${s}.operations o
       where o.workflow = $1 and o.key = $2 and o.tenant = $3`,
    values: [workflow, key, tenant],
  };
  const [[row]] = await db.transact([query]);
  return row && revive(row.evidence);
}

/** Takes a query for the columns `position` and `item`, and gives its last items as a JSON array, oldest first. */
function latest(items: string): string {
  return `(select coalesce(json_agg(item order by position), '[]')
             from (${items} order by position desc limit ${LIST_LIMIT}) latest)`;
}

function deliveries(s: string): string {
  return `
    select row_number() over (order by d.received_at, d.position) as position, json_build_object(
             'id', d.id, 'consumer', d.consumer, 'via', d.via, 'messageId', d.message_id,
             'receiveCount', d.receive_count, 'receivedAt', ${epochMs('d.received_at')},
             'scope', (select label::text from ${s}.scopes where hash = d.scope),
             'lease', case when t.lease_start is not null then
        json_build_object('startedAt', ${epochMs('t.lease_start')}, 'deadline', ${epochMs('t.lease_end')}) end,
      'settlement', case when d.settled_at is not null then json_build_object(
        'attemptedAt', ${epochMs('t.attempted_at')},
               'disposition', d.disposition, 'result', d.result, 'reason', d.reason, 'extensions', d.extensions,
               'leaseLost', d.lease_lost, 'at', ${epochMs('d.settled_at')}) end) as item
      from ${s}.deliveries d, lateral (
      select lease_start, lease_end, attempted_at, 1 as rank from ${s}.further_deliveries where operation_id = o.id and id = d.id
      union all select o.lease_start, o.lease_end, o.attempted_at, 2
      order by rank limit 1) t
    where d.operation_id = o.id`;
}

function conflicts(s: string): string {
  return `
    select c.position, json_build_object(
             'state', 'conflicting', 'fingerprint', ${fingerprintJson('c')}, 'messageId', c.message_id,
             'at', ${epochMs('c.at')}) as item
      from ${s}.conflicts c where c.operation_id = o.id`;
}

function calls(s: string): string {
  return `
    select row_number() over (order by k.at, k.fence) as position, json_build_object(
      'presumed', nullif(k.loss_id is not null, false),
      'contract', (select json_build_object('hash', hash, 'terms', terms::text) from ${s}.contracts where hash = k.contract),
             'fence', k.fence, 'providerKey', k.provider_key, 'at', ${epochMs('k.at')},
             'deadline', ${epochMs('k.deadline')},
             'pending', case when k.pending_id is not null then
               json_build_object('id', k.pending_id, 'until', ${epochMs('k.pending_until')}) end,
             'answer', case when k.result is not null then json_build_object(
               'result', k.result, 'from', k.answered_by, 'effectId', k.effect_id, 'late', k.late,
               'reason', k.reason, 'newKey', k.new_key, 'dataDropped', k.data_dropped,
               'at', ${epochMs('k.answered_at')}) end) as item
      from ${s}.calls k where k.operation_id = o.id`;
}

function anomalies(s: string): string {
  return `
    select a.id as position, json_build_object(
             'kind', a.kind, 'withinScope', a.within_scope, 'reason', a.reason, 'at', ${epochMs('a.at')}) as item
      from ${s}.anomalies a where a.operation_id = o.id`;
}

function history(s: string): string {
  return `
    select row_number() over (order by t.at, t.id) as position, json_build_object(
             'kind', t.kind, 'at', ${epochMs('t.at')}, 'fence', t.fence, 'reason', t.reason, 'by', t.actor,
             'fingerprints', t.fingerprints) as item
      from (select id, kind, at, fence, reason, actor, fingerprints from ${s}.transitions where operation_id = o.id
            union all select 0, 'reserved', o.created_at, 1, null, null, null
            union all select null, 'confirmed', o.effect_at, o.fence, o.skipped, null, null where o.effect_at is not null) t`;
}

function custody(s: string): string {
  return `select c.id as position, ${custodyEntryJson(s)} as item
          from (select * from ${s}.custody where operation_id = o.id offset 0) c`;
}

function fingerprintJson(row: string): string {
  return `json_build_object('version', ${row}.fingerprint_version, 'hash', encode(${row}.fingerprint, 'hex'))`;
}
