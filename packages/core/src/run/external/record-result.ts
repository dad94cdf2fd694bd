import { admissionOf, logFields } from '../../delivery/operation.ts';
import type { CallResult, RecordedResult } from '../../ports/ledger/calls.ts';
import type { Attempt } from '../attempt.ts';
import { providerKeyOf } from './provider-key.ts';

/** Makes a provider's answer durable, however long the ledger is down. */
export async function recordResult(attempt: Attempt, result: CallResult): Promise<void> {
  const { lease, parts } = attempt;
  const { stored } = await durably(attempt, result, () =>
    parts.ledger.write(({ calls }) => calls.recordResult(lease.reservation, result)),
  );
  if (!stored && result.result === 'confirmed') await restoreEffect(attempt, result.effectId);
  attempt.resultRecorded(result);
  lease.advance();
}

/** Stores an effect again that the ledger has lost, and its operation too if that is gone. */
export async function restoreEffect(attempt: Attempt, effectId: string): Promise<void> {
  const { operation, snapshot: before, parts } = attempt;
  const { ledger, runtime, fullLog: log } = parts;
  const owner = runtime.uuid();
  const { fingerprint } = before;
  const { stored } = await durably(attempt, { effectId }, async () => {
    const admission = { ...admissionOf(operation, owner), fingerprint, orderingKey: undefined };
    const [admitted] = await ledger.write((store) => store.admit([admission]));
    const snapshot = admitted?.snapshot;
    if (snapshot?.fingerprint.hash !== fingerprint.hash) return { stored: false, contradiction: undefined };

    const call = { providerKey: providerKeyOf(before), contract: operation.contract, effectId };
    const restored = await ledger.write(({ calls }) => calls.restore(snapshot.operationId, call));
    const failure = { kind: 'interrupted', reason: 'Its effect was stored again.', delayMs: 0 } as const;
    if (snapshot.owner === owner) await ledger.release({ reservation: { ...snapshot, owner }, failure });
    return restored;
  });
  const fields = { ...logFields(operation), effectId };
  if (stored) log.warn(fields, "the ledger had lost a provider's answer, and it was stored again");
  else log.error(fields, "the ledger has no operation for a provider's answer; check this effect by hand");
}

async function durably(
  { operation, parts }: Attempt,
  known: object,
  write: () => Promise<RecordedResult>,
): Promise<RecordedResult> {
  const fields = (): Record<string, unknown> => ({ ...logFields(operation), ...known });
  try {
    const recorded = await write();
    const { contradiction: reason } = recorded;
    if (reason)
      parts.fullLog.error({ ...fields(), reason }, "a provider's answer contradicts the record, and needs a person");
    return recorded;
  } catch (error) {
    parts.fullLog.error(fields(), "a provider's answer could not be stored; resolve it with this line");
    throw error;
  }
}
