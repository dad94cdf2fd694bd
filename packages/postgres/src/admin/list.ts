import {
  checkChoice,
  checkFlag,
  OPERATION_STATES,
  type OperationFilter,
  type OperationState,
  type OperationSummary,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { unpublished } from '../rules/outbox-order.ts';
import { idsWithTerm, indexedTo, notAckedIds, STATE_TERMS } from '../rules/search-terms.ts';
import { publicState } from '../rules/state.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { Conditions, type Paging } from './paging.ts';

/** SQL for the ids of the operations that have an outbox entry which no broker has confirmed. */
function withUnpublished(s: string): string {
  return `select e.operation_id from ${s}.outbox e where ${unpublished('e')}`;
}

/** SQL for the `OperationSummary` of operation `o`. */
export function summaryJson(s: string): string {
  return `
    json_build_object('cursor', o.id::text, 'workflow', o.workflow, 'key', o.key, 'tenant', nullif(o.tenant, ''),
                      'state', ${publicState(s)}, 'compensated', nullif(o.handled is not null, false),
                      'attempts', o.attempts, 'reason', o.reason, 'since', ${epochMs('o.created_at')})`;
}

/** What an operation `o` must meet. */
export function conditionsOf(s: string, call: string, filter: OperationFilter): Conditions {
  const where = new Conditions(call);
  where.text('workflow', filter.workflow, (name) => `o.workflow = ${name}`);
  where.text('tenant', filter.tenant, (name) => `o.tenant = ${name}`);
  where.text('keyPrefix', filter.keyPrefix, (start) => `starts_with(o.key, ${start})`);
  if (filter.state !== undefined) where.add(isIn(s, checkChoice(`${call}: state`, filter.state, OPERATION_STATES)));
  if (filter.compensated !== undefined)
    where.add(`(o.handled is not null) = ${checkFlag(`${call}: compensated`, filter.compensated)}`);
  return where;
}

export async function list(
  db: LedgerDb,
  filter: OperationFilter,
  { after, limit }: Paging,
): Promise<OperationSummary[]> {
  const s = db.schema.sql;
  const where = conditionsOf(s, 'list', filter);
  if (after !== undefined) where.add(`o.id < ${after}`);
  const newest = (operations: string): string =>
    `(select o.* from ${operations} where ${where.sql} order by o.id desc limit ${limit})`;
  const state = filter.state ?? (filter.compensated ? 'terminal-failure' : undefined);
  const parts = placesOf(s, state).map(newest).join(' union all ');
  const page: Query<{ summary: Stored<OperationSummary> }> = {
    text: `select ${summaryJson(s)} as summary from (${parts}) o order by o.id desc limit ${limit}`,
    values: where.values,
  };
  const [rows] = await db.transact([page], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map((row) => revive(row.summary));
}

/** FROM items `o` that between them have each operation in a state once. */
function placesOf(s: string, state: OperationState | undefined): string[] {
  if (state === undefined || state === 'acknowledged' || state === 'conflicting') return [`${s}.operations o`];
  const candidates = [
    notAckedIds(s),
    ...(state === 'ack-pending' ? [idsWithTerm(s, STATE_TERMS.ackPending)] : []),
    ...(state === 'pending-effect' ? [withUnpublished(s)] : []),
  ];
  return [
    `(select * from ${s}.operations where id > ${indexedTo(s)}) o`,
    `(select * from ${s}.operations
      where id = any(array(select id from (${candidates.join(' union all ')}) c where id <= ${indexedTo(s)}))) o`,
  ];
}

/** A cheap test comes first, so that the derived state is worked out for few rows. */
function isIn(s: string, state: OperationState): string {
  if (state === 'conflicting')
    return `o.id in (select operation_id from ${s}.custody where cause = 'conflict' and due_at is null)`;
  const candidates = {
    'pending-effect': `(${IS_OPEN} or o.id in (${withUnpublished(s)}))`,
    'effect-indeterminate': IS_OPEN,
  }[state as string];
  return `${candidates ?? `o.state = '${state}'`} and ${publicState(s)} = '${state}'`;
}
