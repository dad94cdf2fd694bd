import type { Evidence } from '../ports/ledger/evidence.ts';
import type { OperationRef } from '../ports/ledger/intervention.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { Incident } from '../ports/ledger/overview.ts';
import type { Relative, Surroundings } from '../ports/ledger/search.ts';

/** What the ledger says beside an operation's evidence. A sentence that would need a missing part is not said. */
export interface Context extends Partial<Omit<Surroundings, 'relatives'>> {
  readonly incidents?: readonly Incident[];
  readonly relatives?: ReadonlyArray<Relative & Situation>;
}

export interface Situation {
  readonly evidence: Evidence;
  readonly context: Context;
}

/** Reads an operation with all that bears on it. Resolves to `undefined` if the ledger does not have it. */
export async function readSituation(ledger: Ledger, operation: OperationRef): Promise<Situation | undefined> {
  const own = await readOne(ledger, operation);
  if (!own) return undefined;
  const relatives = await Promise.all(
    own.relatives.map(async (relative) => {
      const theirs = await readOne(ledger, relative);
      return theirs ? { ...relative, evidence: theirs.evidence, context: theirs.context } : [];
    }),
  );
  return { evidence: own.evidence, context: { ...own.context, relatives: relatives.flat() } };
}

async function readOne(
  ledger: Ledger,
  { workflow, key, tenant }: OperationRef,
): Promise<(Situation & Pick<Surroundings, 'relatives'>) | undefined> {
  const evidence = await ledger.inspect({ workflow, key, tenant });
  if (!evidence) return undefined;
  const { operating } = ledger['~store'];
  const [incidents, surroundings] = await Promise.all([
    operating.incidentsOf(evidence),
    operating.surroundingsOf(evidence),
  ]);
  const { relatives = [], ...rest } = surroundings ?? {};
  return { evidence, context: { ...rest, incidents }, relatives };
}
