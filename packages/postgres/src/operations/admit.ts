import type { Admission, Admitted, Standing } from '@quittance/core';
import type { Tables } from '../database/tables.ts';
import { undoOverGaps } from '../retention/gaps.ts';
import { recordArrivals } from './arrive.ts';
import { createOperations } from './create.ts';

/** Most messages are new, and one flight answers them. Only those whose operation exists need a second. */
export async function admit(tables: Tables, admissions: readonly Admission[]): Promise<Admitted[]> {
  if (admissions.length === 0) return [];
  const s = tables.schema.sql;
  // Separate statements, because only a later snapshot shows what another worker was pruning meanwhile.
  const [made, met] = await tables.transact([createOperations(s, admissions), undoOverGaps(s, admissions)], {
    hot: true,
  });
  const ids = new Map<string, string | null>();
  for (const { owner, id } of made) ids.set(owner, id);
  const gaps = new Map(met.map((row) => [row.index, row.gap]));

  const answers = admissions.map((admission, index): Admitted | undefined => {
    const id = ids.get(admission.bid.owner);
    if (!id) return undefined;
    const gap = gaps.get(index);
    return { standing: gap ? undefined : firstStanding(id, admission), behindCustody: false, gap };
  });
  const waiting = [...admissions.entries()].filter(([index]) => !answers[index]);
  const standings = await recordArrivals(
    tables,
    waiting.map(([, admission]) => admission),
  );
  for (const [place, [index, { bid }]] of waiting.entries()) {
    const standing = standings[place];
    const behindCustody = ids.get(bid.owner) === null;
    const gap = standing || behindCustody ? undefined : gaps.get(index);
    if (standing || behindCustody || gap) answers[index] = { standing, behindCustody, gap };
  }

  // These have no answer yet: their operation was undone for another admission of its key, or has just been pruned.
  const later = await admit(
    tables,
    admissions.filter((_, index) => !answers[index]),
  );
  return answers.map((answer) => answer ?? (later.shift() as Admitted));
}

function firstStanding(operationId: string, { fingerprint, bid }: Admission): Standing {
  return {
    operationId,
    state: 'reserved',
    fingerprint,
    fence: 1,
    owner: bid.owner,
    waitMs: bid.leaseMs,
    attempts: 1,
    interruptions: 0,
    alone: false,
    checkpoint: undefined,
    reason: undefined,
    calls: undefined,
    unpublished: false,
  };
}
