import { admissionOf, logFields } from '../../delivery/operation.ts';
import { RefusedStatement } from '../../errors.ts';
import type { Confirmed, NotApplied } from '../../handler/answers.ts';
import { resultOf } from '../../handler/completion.ts';
import type { ExternalHandler } from '../../handler/external.ts';
import type { LedgerClient } from '../../ledger/client.ts';
import type { Finding, RecordedResult } from '../../ports/ledger/calls.ts';
import type { EffectReceipt, StoredEffect } from '../../ports/ledger/operation.ts';
import type { Attempt } from '../attempt.ts';
import { providerKeyOf } from './provider-key.ts';

/** Commits the provider's word that the effect exists, and then its local record. */
export async function recordEffect(
  handler: ExternalHandler,
  attempt: Attempt,
  answer: Confirmed,
  from: Finding['from'],
): Promise<EffectReceipt> {
  const effect = await recordResult(attempt, { ...resultOf(answer, String), from });
  return attempt.commitEffect(handler, effect as StoredEffect);
}

export async function recordRefusal(attempt: Attempt, answer: NotApplied, from: Finding['from']): Promise<void> {
  await recordResult(attempt, { ...resultOf(answer, (reason) => attempt.reason(reason)), from });
}

/** Makes a provider's answer durable, however long the ledger is down. Resolves to the effect, if it confirms one. */
export async function recordResult(attempt: Attempt, finding: Finding): Promise<StoredEffect | undefined> {
  const { operation, lease, parts } = attempt;
  const effectId = finding.result === 'confirmed' ? finding.effectId : undefined;
  const known = { result: finding.result, from: finding.from, ...idsOf(finding) };
  const { stored, data, dataDropped } = await durably(attempt, known, (write) =>
    write(({ calls }) => calls.recordResult(lease.reservation, finding)),
  );
  if (dataDropped) parts.log.warn({ ...logFields(operation), reason: dataDropped }, "an answer's data was not kept");
  const effect = effectId === undefined ? undefined : { id: effectId, data };
  if (effect && !stored) await restoreEffect(attempt, effect);
  attempt.resultRecorded(effect);
  lease.advance();
  return effect;
}

/** All of a finding that a log may have, beside its kind. */
function idsOf(finding: Finding): object {
  if (finding.result === 'pending') return { pendingId: finding.pendingId };
  return finding.result === 'confirmed' ? { effectId: finding.effectId } : {};
}

/** Stores an effect again that the ledger has lost, and its operation too if that is gone. */
export async function restoreEffect(attempt: Attempt, effect: StoredEffect): Promise<void> {
  const effectId = effect.id;
  const { operation, snapshot: before, parts } = attempt;
  const { ledger, runtime, fullLog: log } = parts;
  const owner = runtime.uuid();
  const { fingerprint } = before;
  const { stored } = await durably(attempt, { effectId }, async (write) => {
    const admission = { ...admissionOf(operation, owner), fingerprint, orderingKey: undefined };
    const [admitted] = await write((store) => store.admit([admission]));
    const snapshot = admitted?.snapshot;
    if (snapshot?.fingerprint.hash !== fingerprint.hash) return { stored: false, contradiction: undefined };

    const call = { providerKey: providerKeyOf(before), contract: operation.contract, effect };
    const restored = await write(({ calls }) => calls.restore(snapshot.operationId, call));
    const failure = { kind: 'interrupted', reason: 'Its effect was stored again.', delayMs: 0 } as const;
    if (snapshot.owner === owner) await ledger.releases.add({ reservation: { ...snapshot, owner }, failure });
    return restored;
  });
  const fields = { ...logFields(operation), effectId };
  if (stored) log.warn(fields, "the ledger had lost a provider's answer, and it was stored again");
  else log.error(fields, "the ledger has no operation for a provider's answer; check this effect by hand");
}

/** Its writes are repeated for as long as the worker runs, even once the message has gone into custody. */
async function durably(
  { operation, parts }: Attempt,
  known: object,
  record: (write: LedgerClient['write']) => Promise<RecordedResult>,
): Promise<RecordedResult> {
  const fields = (): Record<string, unknown> => ({ ...logFields(operation), ...known });
  const write: LedgerClient['write'] = (call) =>
    parts.ledger.writeUnlessRefused(call).catch((error) => {
      if (!(error instanceof RefusedStatement)) throw error;
      parts.fullLog.error(fields(), "the database refuses a provider's answer, which only this worker has for now");
      return parts.ledger.write(call);
    });
  try {
    const recorded = await record(write);
    const { contradiction: reason } = recorded;
    if (reason)
      parts.fullLog.error({ ...fields(), reason }, "a provider's answer contradicts the record, and needs a person");
    return recorded;
  } catch (error) {
    parts.fullLog.error(fields(), "a provider's answer could not be stored; resolve it with this line");
    throw error;
  }
}
