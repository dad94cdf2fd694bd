import {
  type ActionRecord,
  type CustodyEntry,
  type CustodyReceipt,
  checkFlag,
  checkKeys,
  type Evidence,
  effectIdFlaw,
  type Identity,
  type Intervention,
  invalidOption,
  type Ledger,
  type OperationRef,
  type OperationSummary,
  type PauseTarget,
  type Redrive,
  type Status,
  type Verdict,
} from '@quittance/core';
import { notIndeterminate, resolve } from './calls/resolve.ts';
import { discard } from './custody/discard.ts';
import { listCustody } from './custody/entries.ts';
import { redrive } from './custody/redrive.ts';
import { FILTER_KEYS, selectionOf } from './custody/selection.ts';
import { isStorable } from './database/schema.ts';
import type { Tables } from './database/tables.ts';
import { inspect } from './evidence/inspect.ts';
import { checkIntervention } from './evidence/intervention.ts';
import { migrate, requireCurrentSchema } from './migrations/version.ts';
import { listActions } from './operating/actions.ts';
import { bulkActions } from './operating/bulk.ts';
import { list } from './operating/list.ts';
import { checkId, PAGE_KEYS, pagingOf } from './operating/paging.ts';
import { setPaused } from './operating/pauses.ts';
import { status } from './operating/status.ts';
import { outboxActions } from './outbox/operator.ts';
import { storeOn } from './store.ts';

/** The ledger as people use it. Their arguments are checked here; a worker's arrive checked. */
export function ledgerOn(tables: Tables): Ledger {
  async function pause(action: 'pause' | 'resume', target: PauseTarget, intervention: Intervention): Promise<boolean> {
    checkIntervention(action, intervention);
    checkKeys(action, intervention, ['by', 'reason']);
    await requireCurrentSchema(tables);
    return setPaused(tables, action, target, intervention);
  }

  return {
    ...outboxActions(tables),
    ...bulkActions(tables),
    migrate: () => migrate(tables),

    async inspect(operation: OperationRef): Promise<Evidence | undefined> {
      const identity = identityOf('inspect', operation);
      await requireCurrentSchema(tables);
      return identity && inspect(tables, identity);
    },

    async status(): Promise<Status> {
      await requireCurrentSchema(tables);
      return status(tables);
    },

    async list(filter = {}): Promise<OperationSummary[]> {
      checkKeys('list', filter, ['workflow', 'tenant', 'keyPrefix', 'state', ...PAGE_KEYS]);
      await requireCurrentSchema(tables);
      return list(tables, filter, pagingOf('list', filter));
    },

    async custody(filter = {}): Promise<CustodyEntry[]> {
      checkKeys('custody', filter, [...FILTER_KEYS, ...PAGE_KEYS]);
      await requireCurrentSchema(tables);
      return listCustody(tables, selectionOf(tables.schema.sql, 'custody', filter), pagingOf('custody', filter));
    },

    async actions(page = {}): Promise<ActionRecord[]> {
      checkKeys('actions', page, PAGE_KEYS);
      await requireCurrentSchema(tables);
      return listActions(tables, pagingOf('actions', page));
    },

    async redrive(target: OperationRef | CustodyReceipt, decision: Redrive): Promise<number> {
      checkIntervention('redrive', decision);
      checkKeys('redrive', decision, ['by', 'reason', 'separately']);
      checkFlag('redrive: separately', decision.separately ?? false);
      const byId = target instanceof Object && 'custodyId' in target;
      if (byId) checkId('redrive: custodyId', target.custodyId);
      const found = byId ? target : identityOf('redrive', target);
      await requireCurrentSchema(tables);
      return found ? redrive(tables, found, decision) : 0;
    },

    async resolve(operation: OperationRef, decision: Verdict): Promise<void> {
      checkIntervention('resolve', decision);
      checkKeys('resolve', decision, ['by', 'reason', 'outcome', 'effectId', 'asOf']);
      checkResolution(decision);
      const identity = identityOf('resolve', operation);
      if (!identity) throw notIndeterminate(undefined);
      await requireCurrentSchema(tables);
      await resolve(tables, identity, decision);
    },

    async discard(target: CustodyReceipt, intervention: Intervention): Promise<boolean> {
      checkIntervention('discard', intervention);
      checkKeys('discard', intervention, ['by', 'reason']);
      checkId('discard: custodyId', target?.custodyId);
      await requireCurrentSchema(tables);
      return discard(tables, target, intervention);
    },

    pause: (target, intervention) => pause('pause', target, intervention),
    resume: (target, intervention) => pause('resume', target, intervention),
    close: () => tables.database.close(),
    '~store': storeOn(tables),
  };
}

/** `undefined` for a name that cannot be stored, and so belongs to no operation. */
function identityOf(call: string, operation: OperationRef | undefined): Identity | undefined {
  const identity = { workflow: operation?.workflow, key: operation?.key, tenant: operation?.tenant ?? '' };
  for (const [field, value] of Object.entries(identity)) {
    if (typeof value !== 'string') throw invalidOption(`${call}: ${field} must be a string, not ${typeof value}.`);
  }
  return Object.values(identity).every(isStorable) ? (identity as Identity) : undefined;
}

function checkResolution(decision: Verdict): void {
  if (decision.asOf !== undefined && !Number.isFinite(decision.asOf?.getTime?.()))
    throw invalidOption('resolve: asOf must be a valid Date.');
  if (!['happened', 'not-happened', 'abandoned'].includes(decision.outcome)) {
    throw invalidOption("resolve: outcome must be 'happened', 'not-happened' or 'abandoned'.");
  }
  const flaw = decision.outcome === 'happened' ? effectIdFlaw(decision.effectId) : undefined;
  if (flaw !== undefined)
    throw invalidOption(`resolve: effectId must be the provider's id for the effect, but it ${flaw}.`);
}
