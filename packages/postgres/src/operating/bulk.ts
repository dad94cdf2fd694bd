import {
  type Bulk,
  type BulkResult,
  type CustodyEntry,
  type CustodyFilter,
  checkFlag,
  checkKeys,
  hasCode,
  type Intervention,
  invalidOption,
  type Ledger,
  parseDuration,
  pruneAll,
} from '@quittance/core';
import { hasOpenCall } from '../calls/doubt.ts';
import { resolve } from '../calls/resolve.ts';
import { discard } from '../custody/discard.ts';
import { listCustody } from '../custody/entries.ts';
import { UNFINISHED_EFFECTS } from '../custody/parking.ts';
import { redrive } from '../custody/redrive.ts';
import { FILTER_KEYS, selectionOf } from '../custody/selection.ts';
import type { Query, Tables } from '../database/tables.ts';
import { epochMs } from '../database/time.ts';
import { checkIntervention } from '../evidence/intervention.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { countPrunable, retentionStore } from '../retention/store.ts';
import { recorded } from './actions.ts';
import { SCAN_DEADLINE_MS } from './list.ts';
import { requireKnown } from './names.ts';

const PAGE = 100;
const KEYS = ['by', 'reason', 'dryRun', 'onProgress'];

interface Sweep {
  readonly action: 'redrive' | 'discard' | 'resolve';
  /** SQL for the dead letters `c` that it can be done to. */
  readonly applies: string;
  readonly terms?: object;
  /** Resolves to how many dead letters it has dealt with. `chosenAt` is by the ledger's clock. */
  each(entry: CustodyEntry, chosenAt: Date): Promise<number>;
}

/** Each dead letter has a transaction of its own, so an action that is cut short has simply done fewer. */
export function bulkActions(tables: Tables): Pick<Ledger, 'redriveAll' | 'discardAll' | 'resolveAll' | 'prune'> {
  return {
    async redriveAll(filter, decision): Promise<BulkResult> {
      checkKeys('redriveAll', decision, [...KEYS, 'separately']);
      const separately = checkFlag('redriveAll: separately', decision.separately ?? false);
      return sweep(tables, filter, decision, {
        action: 'redrive',
        applies: separately ? `c.cause = 'conflict'` : `c.cause <> 'conflict' and ${isSafeToSweep(tables, filter)}`,
        terms: separately ? { separately } : {},
        each: ({ custodyId }) => redrive(tables, { custodyId }, decision),
      });
    },

    async discardAll(filter, decision): Promise<BulkResult> {
      checkKeys('discardAll', decision, KEYS);
      return sweep(tables, filter, decision, {
        action: 'discard',
        applies: `c.cause not in ${UNFINISHED_EFFECTS} and ${isSafeToSweep(tables, filter)}`,
        each: async (entry) => Number(await discard(tables, entry, decision)),
      });
    },

    async resolveAll(filter, decision): Promise<BulkResult> {
      checkKeys('resolveAll', decision, [...KEYS, 'outcome']);
      if (decision.outcome !== 'not-happened' && decision.outcome !== 'abandoned') {
        throw invalidOption(
          "resolveAll: outcome must be 'not-happened' or 'abandoned'. An effect that happened has an id of its own.",
        );
      }
      return sweep(tables, filter, decision, {
        action: 'resolve',
        applies: `c.cause = 'indeterminate' and o.id is not null`,
        terms: { outcome: decision.outcome },
        async each({ operation }, chosenAt): Promise<number> {
          const { workflow = '', key = '', tenant = '' } = operation ?? {};
          const asOf = new Date(chosenAt.getTime() - parseDuration('olderThan', filter.olderThan ?? 0));
          try {
            return await resolve(tables, { workflow, key, tenant }, { ...decision, asOf }).then(() => 1);
          } catch (error) {
            if (hasCode(error, 'NOT_INDETERMINATE')) return 0;
            throw error;
          }
        },
      });
    },

    async prune(options = {}): Promise<number> {
      checkKeys('prune', options, [...KEYS, 'workflow']);
      const { workflow, by, reason, onProgress } = options;
      const attributed = by !== undefined || reason !== undefined;
      if (attributed) checkIntervention('prune', options as Intervention);
      await requireCurrentSchema(tables);
      if (workflow !== undefined) await requireKnown(tables, 'workflow', workflow);
      if (checkFlag('prune: dryRun', options.dryRun ?? false)) return countPrunable(tables, workflow, SCAN_DEADLINE_MS);
      const matched = onProgress ? await countPrunable(tables, workflow, SCAN_DEADLINE_MS) : 0;
      const work = (): Promise<number> =>
        pruneAll(retentionStore(tables, workflow), (done) => onProgress?.({ matched, done }));
      return attributed
        ? recorded(tables, { action: 'prune', terms: { workflow }, ...(options as Intervention) }, work)
        : work();
    },
  };
}

/** SQL that leaves out what may have had its effect already, unless the filter names it. */
function isSafeToSweep(tables: Tables, filter: CustodyFilter | undefined): string {
  const namesOne = filter?.key !== undefined || filter?.custodyId !== undefined;
  const namesGaps = filter?.cause !== undefined || filter?.custodyId !== undefined;
  const abandoned = `o.state = 'terminal-failure' and ${hasOpenCall(tables.schema.sql)}`;
  return `(${namesGaps} or c.cause <> 'retention-gap') and (${namesOne} or (${abandoned}) is not true)`;
}

async function sweep(
  tables: Tables,
  filter: CustodyFilter,
  decision: Intervention & Bulk,
  { action, applies, terms, each }: Sweep,
): Promise<BulkResult> {
  const call = `${action}All`;
  checkKeys(call, filter, FILTER_KEYS);
  checkIntervention(call, decision);
  const s = tables.schema.sql;
  const letters = selectionOf(s, call, filter, `c.due_at is null and ${applies}`);
  await requireCurrentSchema(tables);
  const survey: Query<{ matched: number; last: string; now: number }> = {
    text: `select count(*)::int as matched, max(c.id)::text as last, ${epochMs('now()')} as now ${letters.from}`,
    values: letters.values,
  };
  const [[{ matched = 0, last = '0', now = 0 } = {}]] = await tables.transact([survey], {
    deadlineMs: SCAN_DEADLINE_MS,
  });
  if (matched === 0 && filter.workflow !== undefined) await requireKnown(tables, 'workflow', filter.workflow);
  if (matched === 0 && filter.consumer !== undefined) await requireKnown(tables, 'consumer', filter.consumer);
  if (checkFlag(`${call}: dryRun`, decision.dryRun ?? false) || matched === 0) return { matched, done: 0 };

  // What becomes a dead letter from now on was not among what the person chose.
  const chosen = { ...letters, from: `${letters.from} and c.id <= ${last}` };
  const { by, reason } = decision;
  const done = await recorded(tables, { action, terms: { ...filter, ...terms }, by, reason }, async () => {
    let count = 0;
    for (let after: string | undefined = '0'; after !== undefined; ) {
      const page = await listCustody(tables, chosen, { after, limit: PAGE });
      for (const entry of page) count += await each(entry, new Date(now));
      decision.onProgress?.({ matched, done: count });
      after = page[PAGE - 1]?.custodyId;
    }
    return count;
  });
  return { matched, done };
}
