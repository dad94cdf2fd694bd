import type { CustodyEntry } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { neededByEffect } from '../rules/binding.ts';
import { FAILED_AT } from '../rules/failures.ts';
import { attentionOf } from '../rules/holders.ts';
import { lastRedrive } from './actions.ts';
import { ownerOf, type Selection } from './custody-filter.ts';
import { withOperation } from './custody-rows.ts';
import type { Paging } from './paging.ts';

/** SQL for the entry of custody row `c`, whose operation, if it has one, is `o`. */
export function custodyEntryJson(s: string): string {
  return `
    json_build_object(
      'custodyId', c.id::text, 'consumer', c.consumer, 'messageId', c.message_id,
      'operation', case when o.id is not null then
        json_build_object('workflow', o.workflow, 'key', o.key, 'tenant', nullif(o.tenant, '')) end,
      'owner', ${ownerOf(s)}, 'cause', c.cause, 'reason', c.reason, 'bytes', coalesce(octet_length(c.body), 0),
      'storedAt', ${epochMs('c.stored_at')}, 'dueAt', ${epochMs('c.due_at')},
      'failedAt', case when c.due_at is null then ${epochMs(FAILED_AT)} end,
      'attention', ${attentionOf(s)}, 'hasOpenEffect', nullif(${neededByEffect(s)}, false),
      'redriven', ${lastRedrive(s)})`;
}

export async function listCustody(db: LedgerDb, selection: Selection, paging: Paging): Promise<CustodyEntry[]> {
  const s = db.schema.sql;
  const page: Query<{ entry: Stored<CustodyEntry> }> = {
    text: `select ${custodyEntryJson(s)} as entry from ${s}.custody c ${withOperation(s)}
           where c.id = any(array(${selection.ids(paging)})) order by c.id`,
    values: selection.values,
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, page], { deadlineMs: SCAN_DEADLINE_MS });
  return rows.map((row) => revive(row.entry));
}
