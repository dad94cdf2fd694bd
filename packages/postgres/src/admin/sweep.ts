import type { Bulk, BulkResult, CustodyFilter, Intervention, Previewed } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';
import { recorded } from './actions.ts';
import type { Choice } from './bulk-choice.ts';
import { noteActivity } from './bulk-progress.ts';
import { requireNames } from './names.ts';

/** Workers' hand-overs wait while one batch is being redriven. */
const BATCH = 500;

export interface Batch {
  readonly custodyIds: readonly string[];
  readonly versions: readonly string[];
  readonly actionId: string;
  /** By the ledger's clock. */
  readonly chosenAt: Date;
}

export interface Sweep {
  readonly action: 'redrive' | 'discard' | 'resolve';
  readonly choice: Choice;
  /** What is recorded beside the filter. */
  readonly terms: object;
  /** Resolves to how many it has dealt with. */
  act(batch: Batch): Promise<number>;
}

/** It chooses once. Each batch then has a transaction of its own, so an action that is cut short has simply done fewer. */
export async function sweep(
  db: LedgerDb,
  filter: CustodyFilter,
  { by, reason, dryRun, onProgress, preview }: Intervention & Bulk & Previewed,
  { action, choice, terms, act }: Sweep,
): Promise<BulkResult> {
  const survey: Query<{ versions: string; size: number; now: number }> = {
    text: `
      with ${choice.sql}
      select string_agg(version, ',' order by id) as versions, count(*)::int as size, ${epochMs('now()')} as now
      from (select id, version, (dense_rank() over (order by unit) - 1) / ${BATCH} as batch from chosen where left_out is null) taken
      group by batch order by batch`,
    values: choice.values,
  };
  const [, batches] = await db.transact([IN_INDEX_ORDER, survey], { deadlineMs: SCAN_DEADLINE_MS });
  const matched = batches.reduce((sum, { size }) => sum + size, 0);
  if (matched === 0) await requireNames(db, filter);
  if (dryRun || matched === 0) return { matched, done: 0 };

  let hasBegun = false;
  const record = {
    action,
    terms: { ...filter, ...terms, ...(preview !== undefined && { preview, matched }) },
    by,
    reason,
  };
  const done = await recorded(db, record, async (actionId) => {
    hasBegun = true;
    let count = 0;
    try {
      for (const batch of batches) {
        const versions = batch.versions.split(',');
        const custodyIds = versions.map((version) => version.slice(0, version.indexOf(':')));
        count += await act({ custodyIds, versions, actionId, chosenAt: new Date(batch.now) });
        if (batch !== batches.at(-1)) await noteActivity(db, actionId, 'running');
        onProgress?.({ matched, done: count });
      }
    } catch (error) {
      // If this fails too, its silence says the same a minute later.
      await noteActivity(db, actionId, 'stopped').catch(() => {});
      throw error;
    }
    return count;
  });
  return { matched: hasBegun ? matched : 0, done };
}
