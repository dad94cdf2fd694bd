import { type CustodyEntry, firstMessageOf, type Ledger } from '@quittance/core';
import { differenceOf } from './difference.ts';

/** What is known of the payload that a conflicting message differs from. */
export interface Conflict {
  /** Where that came from, in words. */
  readonly first: string;
  /** Its message, if custody has it too. */
  readonly firstCustodyId: string | undefined;
  /** Set where both are held, and bodies may be shown. */
  readonly difference: readonly string[] | undefined;
}

/** `undefined` for a message that is no conflict. */
export async function conflictOf(
  ledger: Ledger,
  entry: CustodyEntry,
  showBodies: boolean | undefined,
): Promise<Conflict | undefined> {
  const evidence = entry.cause === 'conflict' && entry.operation && (await ledger.inspect(entry.operation));
  if (!evidence) return undefined;
  const { workflow, key, tenant, deliveries } = evidence;
  // The first message may have gone on to a later step of its list, and be held there.
  const isFirst = ({ cause, operation, consumer, messageId }: CustodyEntry): boolean =>
    cause !== 'conflict' &&
    (operation?.workflow === workflow ||
      deliveries.some((each) => each.messageId === (messageId ?? '') && each.consumer === consumer));
  const held = (await ledger.custody({ key, tenant })).find(isFirst);
  const { operating } = ledger['~store'];
  const [first, second] =
    held && showBodies ? await Promise.all([held, entry].map((row) => operating.message(row))) : [];
  return {
    first: firstMessageOf(evidence),
    firstCustodyId: held?.custodyId,
    difference: first && second && differenceOf(first.body, second.body),
  };
}
