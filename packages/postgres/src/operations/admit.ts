import type { Admission, Admitted, Gap, OperationSnapshot } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import type { Continuity } from '../rules/continuity.ts';
import { gapOf, PRUNED_EFFECT } from '../rules/tombstones.ts';
import { recordArrivals } from './arrive.ts';
import { createOperations } from './create.ts';
import { undoOverFormerNames, undoOverGaps } from './gaps.ts';

/** Most messages are new, and one round trip answers them. Only those whose operation exists need a second. */
export async function admit(
  db: LedgerDb,
  continuity: Continuity,
  admissions: readonly Admission[],
): Promise<Admitted[]> {
  if (admissions.length === 0) return [];
  const s = db.schema.sql;
  // Separate statements, because only a later snapshot shows what another worker was pruning meanwhile.
  const [found, made, ...met] = await db.transact(
    [
      continuity.check({ thorough: false }),
      createOperations(s, admissions),
      undoOverGaps(s, admissions),
      ...undoOverFormerNames(s, admissions),
      ...confirmDoneAlready(s, admissions),
    ],
    { hot: true },
  );
  await continuity.lostCommits(found);
  const ids = new Map<string, string | null>();
  for (const { owner, id } of made) ids.set(owner, id);
  const gaps = new Map<number, Gap>();
  const altered = new Set<number>();
  for (const { index, gap } of met.flat()) {
    if (gap === 'imported' || gap === 'rebuilt') altered.add(index);
    else gaps.set(index, gap);
  }

  const answers = admissions.map((admission, index): Admitted | undefined => {
    const id = ids.get(admission.request.owner);
    if (!id || admission.doneAlready || altered.has(index)) return undefined;
    const gap = gaps.get(index);
    return { snapshot: gap ? undefined : firstSnapshot(id, admission), behindCustody: false, gap };
  });
  const last = answers.findLastIndex((answer) => answer?.snapshot);
  const { operationId, identity } = answers[last]?.snapshot ?? {};
  if (operationId && identity) continuity.saw({ operationId, identity, occurredAt: admissions[last]?.occurredAt });

  const waiting = [...admissions.entries()].filter(([index]) => !answers[index]);
  const arrived = await recordArrivals(
    db,
    waiting.map(([, admission]) => admission),
  );
  for (const [place, [index, { request }]] of waiting.entries()) {
    const { snapshot, afterAck } = arrived[place] ?? {};
    const behindCustody = ids.get(request.owner) === null;
    const gap = snapshot || behindCustody ? undefined : gaps.get(index);
    if (snapshot || behindCustody || gap) answers[index] = { snapshot, behindCustody, gap, afterAck };
  }

  // These have no answer yet: their operation was undone for another admission of its key, or has just been pruned.
  const later = await admit(
    db,
    continuity,
    admissions.filter((_, index) => !answers[index]),
  );
  return answers.map((answer) => answer ?? (later.shift() as Admitted));
}

/** In the transaction that creates them, so that no other worker ever finds one of them open. */
function confirmDoneAlready(s: string, admissions: readonly Admission[]): Query<never>[] {
  return admissions
    .filter(({ doneAlready }) => doneAlready)
    .map(({ identity: { workflow, key, tenant }, request }) => ({
      text: `
        update ${s}.operations o
        set state = 'effect-confirmed', owner = null, effect_id = '${PRUNED_EFFECT}', effect_at = clock_timestamp(),
            skipped = 'A person said that it had run before.',
            skips_rest = nullif(${gapOf(s, 'o')} in ('pruned-ending', 'pruned-compensation'), false)
        where workflow = $1 and key = $2 and tenant = $3 and owner = $4 and rebuilt is null`,
      values: [workflow, key, tenant, request.owner],
    }));
}

function firstSnapshot(operationId: string, { identity, fingerprint, request }: Admission): OperationSnapshot {
  return {
    operationId,
    identity,
    state: 'reserved',
    fingerprint,
    fence: 1,
    owner: request.owner,
    waitMs: request.leaseMs,
    attempts: 1,
    interruptions: 0,
    crashes: 0,
    alone: false,
    checkpoint: undefined,
    reason: undefined,
    calls: undefined,
    receipt: undefined,
  };
}
