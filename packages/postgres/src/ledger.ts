import {
  type CallRef,
  type CustodyEntry,
  type CustodyRef,
  checkFlag,
  checkKeys,
  completionOf,
  type Dismissal,
  type Evidence,
  effectIdFlaw,
  type Identity,
  type Incident,
  type Intervention,
  invalidOption,
  type Ledger,
  type OperationRef,
  type OperationSummary,
  type PauseTarget,
  type Redrive,
  type Status,
  safeReason,
  type Verdict,
} from '@quittance/core';
import { listActions } from './admin/activity.ts';
import { BOUNDED, EXACT } from './admin/bounds.ts';
import { bulkActions } from './admin/bulk.ts';
import { FILTER_KEYS, selectionOf } from './admin/custody-filter.ts';
import { listCustody } from './admin/custody-list.ts';
import { declareLoss } from './admin/declare-loss.ts';
import { discard } from './admin/discard.ts';
import { erase } from './admin/erase.ts';
import { failures } from './admin/failures.ts';
import { importKeys } from './admin/import.ts';
import { dismiss, listIncidents } from './admin/incidents.ts';
import { inspect } from './admin/inspect.ts';
import { checkDecision } from './admin/intervention.ts';
import { list } from './admin/list.ts';
import { move } from './admin/move.ts';
import { outboxActions } from './admin/outbox.ts';
import { checkId, PAGE_KEYS, pagingOf } from './admin/paging.ts';
import { setPaused } from './admin/pauses.ts';
import { preview } from './admin/preview.ts';
import { finishRebuild, rebuild } from './admin/rebuild.ts';
import { redrive } from './admin/redrive.ts';
import { checkNewKey, notIndeterminate, resolve } from './admin/resolve.ts';
import { search } from './admin/search.ts';
import { status } from './admin/status.ts';
import { complete } from './calls/complete.ts';
import type { LedgerDb } from './database/ledger-db.ts';
import { isStorable } from './database/schema.ts';
import { migrate } from './migrations/migrate.ts';
import { requireCurrentSchema } from './migrations/version.ts';
import { storeOn } from './store.ts';

/** The ledger as people use it. Their arguments are checked here; a worker's arrive checked. */
export function ledgerOn(db: LedgerDb): Ledger {
  async function pause(action: 'pause' | 'resume', target: PauseTarget, intervention: Intervention): Promise<boolean> {
    checkDecision(action, intervention);
    await requireCurrentSchema(db);
    return setPaused(db, action, target, intervention);
  }

  return {
    ...outboxActions(db),
    ...bulkActions(db),
    async migrate(options = {}): Promise<void> {
      checkKeys('migrate', options, ['finalize']);
      await migrate(db, { finalize: checkFlag('migrate: finalize', options.finalize ?? false) });
    },

    failures: (filter = {}, options = {}) => failures(db, filter, options),
    preview: (filter, plan) => preview(db, filter, plan),
    move: (from, to, decision) => move(db, from, to, decision),
    import: (keys, decision) => importKeys(db, keys, decision),
    erase: (filter, decision) => erase(db, filter, decision),
    rebuild: (target, intervention) => rebuild(db, target, intervention),
    finishRebuild: (target, intervention) => finishRebuild(db, target, intervention),
    search: (text, options) => search(db, text, options),
    declareLoss: (declaration) => declareLoss(db, declaration),

    async incidents(filter = {}): Promise<Incident[]> {
      checkKeys('incidents', filter, ['cause', 'limit']);
      await requireCurrentSchema(db);
      return listIncidents(db, filter.cause, pagingOf('incidents', filter));
    },

    async dismiss(incident: { readonly id: string }, decision: Dismissal): Promise<boolean> {
      checkDecision('dismiss', decision, 'nothingLost');
      checkFlag('dismiss: nothingLost', decision.nothingLost ?? false);
      await requireCurrentSchema(db);
      return dismiss(db, incident?.id, decision);
    },

    async inspect(operation: OperationRef): Promise<Evidence | undefined> {
      const identity = identityOf('inspect', operation);
      await requireCurrentSchema(db);
      return identity && inspect(db, identity);
    },

    async status(options = {}): Promise<Status> {
      checkKeys('status', options, ['exact']);
      const exact = checkFlag('status: exact', options.exact ?? false);
      await requireCurrentSchema(db);
      return status(db, exact ? EXACT : BOUNDED);
    },

    async list(filter = {}): Promise<OperationSummary[]> {
      checkKeys('list', filter, ['workflow', 'tenant', 'keyPrefix', 'state', 'compensated', ...PAGE_KEYS]);
      await requireCurrentSchema(db);
      return list(db, filter, pagingOf('list', filter));
    },

    async custody(filter = {}): Promise<CustodyEntry[]> {
      checkKeys('custody', filter, [...FILTER_KEYS, ...PAGE_KEYS]);
      await requireCurrentSchema(db);
      return listCustody(db, selectionOf(db.schema.sql, 'custody', filter), pagingOf('custody', filter));
    },

    actions: (filter = {}) => listActions(db, filter),

    async redrive(target: OperationRef | CustodyRef, decision: Redrive): Promise<number> {
      checkDecision('redrive', decision, 'separately', 'alreadyDone', 'compensated');
      checkFlag('redrive: compensated', decision.compensated ?? false);
      checkFlag('redrive: alreadyDone', decision.alreadyDone ?? false);
      checkFlag('redrive: separately', decision.separately ?? false);
      const byId = target instanceof Object && 'custodyId' in target;
      if (byId) checkId('redrive: custodyId', target.custodyId);
      const found = byId ? { custodyIds: [target.custodyId] } : identityOf('redrive', target);
      await requireCurrentSchema(db);
      return found ? redrive(db, found, decision) : 0;
    },

    async complete(call: CallRef, answer: unknown): Promise<void> {
      const completion = completionOf(call, answer, (reason) => safeReason(reason, {}));
      await requireCurrentSchema(db);
      await complete(db, completion);
    },

    async resolve(operation: OperationRef, decision: Verdict): Promise<void> {
      checkDecision('resolve', decision, 'outcome', 'effectId', 'asOf', 'newKey');
      checkNewKey('resolve', decision);
      checkResolution(decision);
      const identity = identityOf('resolve', operation);
      if (!identity) throw notIndeterminate(undefined);
      await requireCurrentSchema(db);
      await resolve(db, identity, decision);
    },

    async discard(target: CustodyRef, intervention: Intervention): Promise<boolean> {
      checkDecision('discard', intervention);
      checkId('discard: custodyId', target?.custodyId);
      await requireCurrentSchema(db);
      return (await discard(db, [target.custodyId], intervention)) > 0;
    },

    pause: (target, intervention) => pause('pause', target, intervention),
    resume: (target, intervention) => pause('resume', target, intervention),
    close: () => db.database.close(),
    '~store': storeOn(db),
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
