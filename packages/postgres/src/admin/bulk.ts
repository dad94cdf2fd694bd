import {
  type Bulk,
  type BulkPlan,
  type BulkResult,
  type CustodyFilter,
  checkFlag,
  checkKeys,
  hasCode,
  type Identity,
  type Intervention,
  invalidOption,
  type Ledger,
  type Previewed,
  parseDuration,
  pruneAll,
  type Verdict,
} from '@quittance/core';
import { onlyFilter } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { countPrunable, retentionStore } from '../retention/store.ts';
import { inDoubt, needsMessage } from '../rules/calls.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { type Actor, recorded } from './actions.ts';
import { checkPlan, choiceOf, choiceWhere, namesMessages } from './bulk-choice.ts';
import { FILTER_KEYS } from './custody-filter.ts';
import { discard } from './discard.ts';
import { checkIntervention } from './intervention.ts';
import { requireKnown } from './names.ts';
import { momentOf } from './preview.ts';
import { redrive } from './redrive.ts';
import { checkNewKey, resolve } from './resolve.ts';
import { type Sweep, sweep } from './sweep.ts';

const KEYS = ['by', 'reason', 'dryRun', 'onProgress'];

export function bulkActions(db: LedgerDb): Pick<Ledger, 'redriveAll' | 'discardAll' | 'resolveAll' | 'prune'> {
  return {
    async redriveAll(filter, decision): Promise<BulkResult> {
      checkKeys('redriveAll', decision, [...KEYS, 'preview', 'separately', 'alreadyDone']);
      const plan = checkPlan('redriveAll', { ...decision, action: 'redrive' });
      return carryOut(db, filter, plan, decision, (batch) =>
        redrive(db, batch, { ...decision, actionId: batch.actionId }),
      );
    },

    async discardAll(filter, decision): Promise<BulkResult> {
      checkKeys('discardAll', decision, [...KEYS, 'preview']);
      return carryOut(db, filter, { action: 'discard' }, decision, ({ custodyIds, versions, actionId }) =>
        discard(db, custodyIds, { ...decision, actionId }, versions),
      );
    },

    async resolveAll(filter, decision): Promise<BulkResult> {
      checkKeys('resolveAll', decision, [...KEYS, 'outcome', 'newKey']);
      checkNewKey('resolveAll', decision);
      if (decision.outcome !== 'not-happened' && decision.outcome !== 'abandoned') {
        throw invalidOption(
          "resolveAll: outcome must be 'not-happened' or 'abandoned'. An effect that happened has an id of its own.",
        );
      }
      await checkBulk(db, 'resolveAll', filter, decision);
      const s = db.schema.sql;
      const namesRecords = decision.outcome === 'abandoned' && (namesMessages(filter) || filter.cause === 'unrecorded');
      const isUndecided = `c.due_at is null and c.cause <> 'conflict' and ${IS_OPEN} and ${(namesRecords ? needsMessage : inDoubt)(s)}`;
      return sweep(db, filter, decision, {
        action: 'resolve',
        choice: choiceWhere(s, 'resolveAll', filter, isUndecided),
        terms: { outcome: decision.outcome, ...('newKey' in decision && { newKey: decision.newKey }) },
        act({ custodyIds, actionId, chosenAt }): Promise<number> {
          const asOf = new Date(chosenAt.getTime() - parseDuration('olderThan', filter.olderThan ?? 0));
          return resolveEach(db, custodyIds, { ...decision, asOf, actionId });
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
      if (checkFlag('prune: dryRun', options.dryRun ?? false)) return countPrunable(db, workflow);
      const matched = onProgress ? await countPrunable(db, workflow) : 0;
      const work = (): Promise<number> =>
        pruneAll(retentionStore(db, workflow), (done) => onProgress?.({ matched, done }));
      return attributed
        ? recorded(db, { action: 'prune', terms: { workflow }, ...(options as Intervention) }, work)
        : work();
    },
  };
}

/** A verdict is checked against each operation's own calls, so each has a transaction to itself. */
async function resolveEach(db: LedgerDb, custodyIds: readonly string[], verdict: Verdict & Actor): Promise<number> {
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

async function checkBulk(
  db: LedgerDb,
  call: string,
  filter: CustodyFilter,
  decision: Intervention & Bulk,
): Promise<void> {
  checkKeys(call, filter, FILTER_KEYS);
  checkIntervention(call, decision);
  checkFlag(`${call}: dryRun`, decision.dryRun ?? false);
  await requireCurrentSchema(db);
}

async function carryOut(
  db: LedgerDb,
  filter: CustodyFilter,
  plan: BulkPlan,
  decision: Intervention & Bulk & Previewed,
  act: Sweep['act'],
): Promise<BulkResult> {
  const { action, ...terms } = plan;
  await checkBulk(db, `${action}All`, filter, decision);
  const moment = decision.preview === undefined ? undefined : await momentOf(db, decision.preview, filter, plan);
  const choice = choiceOf(db.schema.sql, `${action}All`, filter, plan, { moment });
  return sweep(db, filter, decision, { action, choice, terms, act });
}
