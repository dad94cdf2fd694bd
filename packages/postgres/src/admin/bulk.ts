import {
  type Bulk,
  type BulkResult,
  type CustodyFilter,
  checkFlag,
  checkKeys,
  hasCode,
  type Identity,
  type Intervention,
  invalidOption,
  type Ledger,
  parseDuration,
  pruneAll,
  type Verdict,
} from '@quittance/core';
import { IN_INDEX_ORDER, onlyFilter } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { epochMs } from '../database/time.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { countPrunable, retentionStore } from '../retention/store.ts';
import { neededByEffect } from '../rules/binding.ts';
import { effectUnsettled, inDoubt, needsMessage } from '../rules/calls.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { recorded } from './actions.ts';
import { FILTER_KEYS, selectionOf } from './custody-filter.ts';

import { discard } from './discard.ts';
import { checkIntervention } from './intervention.ts';
import { SCAN_DEADLINE_MS } from './list.ts';
import { requireKnown } from './names.ts';
import { redrive } from './redrive.ts';
import { checkNewKey, resolve } from './resolve.ts';

/** Workers' hand-overs wait while one batch is being redriven. */
const BATCH = 500;
const KEYS = ['by', 'reason', 'dryRun', 'onProgress'];

interface Sweep {
  readonly action: 'redrive' | 'discard' | 'resolve';
  /** SQL for the dead letters `c` that it can be done to. */
  readonly applies: string;
  readonly terms?: object;
  /** Resolves to how many dead letters it has dealt with. `chosenAt` is by the ledger's clock. */
  act(custodyIds: readonly string[], actionId: string, chosenAt: Date): Promise<number>;
}

/** Each batch has a transaction of its own, so an action that is cut short has simply done fewer. */
export function bulkActions(db: LedgerDb): Pick<Ledger, 'redriveAll' | 'discardAll' | 'resolveAll' | 'prune'> {
  return {
    async redriveAll(filter, decision): Promise<BulkResult> {
      checkKeys('redriveAll', decision, [...KEYS, 'separately', 'alreadyDone']);
      const alreadyDone = checkFlag('redriveAll: alreadyDone', decision.alreadyDone ?? false);
      const separately = checkFlag('redriveAll: separately', decision.separately ?? false);
      return sweep(db, filter, decision, {
        action: 'redrive',
        applies: [
          `${reachOf(filter)} and coalesce(c.due_at > now(), true)`,
          separately ? `c.cause = 'conflict'` : `c.cause <> 'conflict' and ${isSafeToSweep(db, filter)}`,
          alreadyDone ? `c.cause = 'retention-gap'` : 'true',
        ].join(' and '),
        terms: { ...(separately && { separately }), ...(alreadyDone && { alreadyDone }) },
        act: (custodyIds, actionId) => redrive(db, { custodyIds }, { ...decision, actionId }),
      });
    },

    async discardAll(filter, decision): Promise<BulkResult> {
      checkKeys('discardAll', decision, KEYS);
      return sweep(db, filter, decision, {
        action: 'discard',
        applies: `${reachOf(filter)} and not ${neededByEffect(db.schema.sql)} and ${isSafeToSweep(db, filter)}`,
        act: (custodyIds, actionId) => discard(db, custodyIds, { ...decision, actionId }, reachOf(filter)),
      });
    },

    async resolveAll(filter, decision): Promise<BulkResult> {
      checkKeys('resolveAll', decision, [...KEYS, 'outcome', 'newKey']);
      checkNewKey('resolveAll', decision);
      if (decision.outcome !== 'not-happened' && decision.outcome !== 'abandoned') {
        throw invalidOption(
          "resolveAll: outcome must be 'not-happened' or 'abandoned'. An effect that happened has an id of its own.",
        );
      }
      const namesRecords = decision.outcome === 'abandoned' && (namesOne(filter) || filter?.cause === 'unrecorded');
      return sweep(db, filter, decision, {
        action: 'resolve',
        applies: `c.due_at is null and c.cause <> 'conflict' and ${IS_OPEN} and ${(namesRecords ? needsMessage : inDoubt)(db.schema.sql)}`,
        terms: { outcome: decision.outcome, ...('newKey' in decision && { newKey: decision.newKey }) },
        act(custodyIds, _, chosenAt): Promise<number> {
          const asOf = new Date(chosenAt.getTime() - parseDuration('olderThan', filter.olderThan ?? 0));
          return resolveEach(db, custodyIds, { ...decision, asOf });
        },
      });
    },

    async prune(options = {}): Promise<number> {
      checkKeys('prune', options, [...KEYS, 'workflow']);
      const { workflow, by, reason, onProgress } = options;
      const attributed = by !== undefined || reason !== undefined;
      if (attributed) checkIntervention('prune', options as Intervention);
      await requireCurrentSchema(db);
      if (workflow !== undefined) await requireKnown(db, 'workflow', workflow);
      if (checkFlag('prune: dryRun', options.dryRun ?? false)) return countPrunable(db, workflow, SCAN_DEADLINE_MS);
      const matched = onProgress ? await countPrunable(db, workflow, SCAN_DEADLINE_MS) : 0;
      const work = (): Promise<number> =>
        pruneAll(retentionStore(db, workflow), (done) => onProgress?.({ matched, done }));
      return attributed
        ? recorded(db, { action: 'prune', terms: { workflow }, ...(options as Intervention) }, work)
        : work();
    },
  };
}

/** A verdict is checked against each operation's own calls, so each has a transaction to itself. */
async function resolveEach(db: LedgerDb, custodyIds: readonly string[], verdict: Verdict): Promise<number> {
  const s = db.schema.sql;
  const named: Query<Identity> = {
    text: `select workflow, key, tenant from ${s}.operations
           where id = any(array(select operation_id from ${s}.custody where id = any($1::bigint[]) and ${onlyFilter('due_at is null')}))
           order by id`,
    values: [custodyIds],
  };
  const [operations] = await db.transact([named]);
  let count = 0;
  for (const operation of operations) {
    try {
      await resolve(db, operation, verdict);
      count++;
    } catch (error) {
      if (!hasCode(error, 'NOT_INDETERMINATE')) throw error;
    }
  }
  return count;
}

function namesOne(filter: CustodyFilter | undefined): boolean {
  return filter?.key !== undefined || filter?.custodyId !== undefined;
}

/** SQL that leaves out what waits for a worker, unless the filter names one message or operation. */
function reachOf(filter: CustodyFilter | undefined): string {
  return namesOne(filter) ? 'true' : 'c.due_at is null';
}

/** SQL that leaves out what may have had its effect already, unless the filter names it. */
function isSafeToSweep(db: LedgerDb, filter: CustodyFilter | undefined): string {
  const namesGaps = filter?.cause !== undefined || filter?.custodyId !== undefined;
  const abandoned = `o.state = 'terminal-failure' and ${effectUnsettled(db.schema.sql)}`;
  return `(${namesGaps} or c.cause <> 'retention-gap') and (${namesOne(filter)} or (${abandoned}) is not true)`;
}

async function sweep(
  db: LedgerDb,
  filter: CustodyFilter,
  decision: Intervention & Bulk,
  { action, applies, terms, act }: Sweep,
): Promise<BulkResult> {
  const call = `${action}All`;
  checkKeys(call, filter, FILTER_KEYS);
  checkIntervention(call, decision);
  const s = db.schema.sql;
  const letters = selectionOf(s, call, filter, applies);
  await requireCurrentSchema(db);
  // What becomes a dead letter after this was not among what the person chose.
  const survey: Query<{ ids: string; size: number; now: number }> = {
    text: `
      select string_agg(id::text, ',' order by id) as ids, count(*)::int as size, ${epochMs('now()')} as now
      from (select id, (row_number() over (order by id) - 1) / ${BATCH} as batch from (${letters.ids()}) letters) chosen
      group by batch order by batch`,
    values: letters.values,
  };
  const [, batches] = await db.transact([IN_INDEX_ORDER, survey], { deadlineMs: SCAN_DEADLINE_MS });
  const matched = batches.reduce((sum, { size }) => sum + size, 0);
  if (matched === 0 && filter.workflow !== undefined) await requireKnown(db, 'workflow', filter.workflow);
  if (matched === 0 && filter.consumer !== undefined) await requireKnown(db, 'consumer', filter.consumer);
  if (checkFlag(`${call}: dryRun`, decision.dryRun ?? false) || matched === 0) return { matched, done: 0 };

  const { by, reason } = decision;
  const done = await recorded(db, { action, terms: { ...filter, ...terms }, by, reason }, async (actionId) => {
    let count = 0;
    for (const { ids, now } of batches) {
      count += await act(ids.split(','), actionId, new Date(now));
      decision.onProgress?.({ matched, done: count });
    }
    return count;
  });
  return { matched, done };
}
