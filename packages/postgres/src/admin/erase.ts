import {
  type Bulk,
  checkFlag,
  checkKeys,
  checkText,
  type EraseFilter,
  type EraseResult,
  type Intervention,
  invalidOption,
  QuittanceError,
} from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { subjectHash } from '../rules/tombstones.ts';
import { recorded } from './actions.ts';
import { erasedNames, eraseFromActions, eraseFromPauses } from './erase-names.ts';
import { eraseGaps, eraseOperations, eraseTraces, type Subject, survey } from './erase-rows.ts';
import { checkDecision } from './intervention.ts';
import { identityText } from './key-text.ts';
import { requireKnown } from './names.ts';
import { writeDueSegments } from './search-index.ts';

const MOST_KEYS = 10_000;
const BATCH = 500;

/** Each step can be repeated, and the keys leave last, so an erasure that was cut short is finished by the next. */
export async function erase(db: LedgerDb, filter: EraseFilter, decision: Intervention & Bulk): Promise<EraseResult> {
  const subject = subjectOf(filter);
  checkDecision('erase', decision, 'dryRun', 'onProgress');
  await requireCurrentSchema(db);
  if (subject.workflow !== undefined) await requireKnown(db, 'workflow', subject.workflow);

  const { operations, open, messages, unattributed } = await survey(db, subject);
  if (open > 0) {
    throw new QuittanceError(
      'OPEN_WORK',
      `Nothing was erased, because work is open for ${open} of these. Each must finish, be resolved or have its message ` +
        'discarded first, as must a later step of its list, a follower, an unpublished outbox entry and an incident.',
    );
  }
  const result = { matched: operations.length, done: 0, messages, unattributed };
  if (checkFlag('erase: dryRun', decision.dryRun ?? false)) return result;

  const { workflow, tenant, keys } = subject;
  const names = await erasedNames(
    db,
    subject,
    operations.map(({ key }) => key),
  );
  const terms = { workflow, ...(keys ? { keys: keys.length } : { tenantHash: subjectHash(tenant) }) };
  const action = { action: 'erase', terms, by: decision.by, reason: names.outOf(decision.reason) } as const;
  const done = await recorded(db, action, async () => {
    await eraseFromActions(db, names, new Set(operations.map(({ id }) => id)));
    await eraseFromPauses(db, names);
    await eraseTraces(db, subject);
    await eraseGaps(db, subject);
    let count = 0;
    for (let start = 0; start < operations.length; start += BATCH) {
      count += await eraseOperations(
        db,
        subject,
        operations.slice(start, start + BATCH).map(({ id }) => id),
      );
      decision.onProgress?.({ matched: operations.length, done: count });
    }
    await writeDueSegments(db);
    return count;
  });
  return { ...result, done };
}

function subjectOf(filter: EraseFilter): Subject {
  checkKeys('erase', filter, ['tenant', 'keys', 'workflow']);
  const { tenant, keys, workflow } = filter;
  if (keys === undefined && !tenant) throw invalidOption('erase takes a tenant, some keys, or both.');
  if (keys !== undefined && (!Array.isArray(keys) || keys.length === 0 || keys.length > MOST_KEYS))
    throw invalidOption(`erase: keys must be a list of 1 to ${MOST_KEYS} keys.`);
  return {
    workflow: workflow === undefined ? undefined : checkText('erase: workflow', workflow),
    tenant: tenant ? identityText('erase: tenant', 'tenant', tenant) : '',
    keys: keys?.map((key, index) => identityText(`erase: keys[${index}]`, 'key', key)),
  };
}
