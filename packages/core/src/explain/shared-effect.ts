import type { OperationRef } from '../ports/ledger/intervention.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import { quoted } from '../privacy/printable.ts';
import { nameOf } from './words.ts';

/** What to tell a person who gives an operation an effect's id that other operations have, if any do. */
export async function sharedEffectWarning(
  ledger: Ledger,
  operation: OperationRef,
  effectId: string,
): Promise<string | undefined> {
  const names = (await ledger['~store'].operating.withEffect(effectId)).map(nameOf);
  const others = names.filter((name) => name !== nameOf(operation));
  if (others.length === 0) return undefined;
  return `${quoted(effectId)} is already the effect of ${others.join(', ')}. If that id was copied by mistake, ${nameOf(operation)} would count as done without its own effect.`;
}
