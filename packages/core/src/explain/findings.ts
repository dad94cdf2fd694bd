import type { Trace } from '../ports/ledger/keys.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { SearchHit, SearchOptions, SearchResult } from '../ports/ledger/search.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { type Answer, answerOf } from './answer.ts';
import { readSituation } from './situation.ts';

/** The steps of a list share a key and a message id, so there can be a few that match exactly. */
const MOST_ANSWERED = 5;

export const MATCHED_BY: Readonly<Record<SearchHit['matched'], string>> = {
  key: 'its key',
  'key-in-another-case': 'its key, in another case',
  'effect-id': "its effect's id",
  'provider-key': 'its provider key',
  'message-id': "its message's id",
  'key-part': 'part of its key',
  commit: "its commit's number",
};

export const TRACES: Readonly<Record<Trace, string>> = {
  imported: 'Its key was imported: an earlier system handled it, and a message for it is acknowledged without running.',
  erased: 'It was erased, so the ledger cannot say whether it was done. A message for it waits for a person.',
  pruned:
    'It was pruned or moved, so its evidence is not under this name. It may well have been done. A message for it waits for a person.',
};

export const NO_RECORD =
  'That does not show that nothing was done. A message that is still at the broker, or was refused before it had a key, ' +
  'has no record. Nor has work that was pruned, erased, imported, moved to another name or lost in a restore.';

export interface Findings extends SearchResult {
  /** The first few that match exactly have their `answer`, as has one that is alone. */
  readonly operations: ReadonlyArray<SearchHit & { readonly answer?: Answer | undefined }>;
  /** What the list does not say, in sentences that are safe to print. */
  readonly notes: readonly string[];
}

/** Searches, and puts the result in words. */
export async function readFindings(ledger: Ledger, text: string, options: SearchOptions): Promise<Findings> {
  const result = await ledger.search(text, options);
  const operations = await Promise.all(
    result.operations.map(async (hit, index, all) => {
      const isAnswered =
        all.length === 1 || (index < MOST_ANSWERED && hit.matched !== 'key-part' && hit.matched !== 'commit');
      const situation = isAnswered ? await readSituation(ledger, hit) : undefined;
      return { ...hit, answer: situation && answerOf(situation.evidence, situation.context) };
    }),
  );
  return { ...result, operations, notes: [...notesOn(text.trim(), result, options)] };
}

function* notesOn(text: string, result: SearchResult, { workflow, tenant, state }: SearchOptions): Generator<string> {
  const { operations, messages, traces, more, incomplete } = result;
  for (const { trace, ...name } of traces) {
    const where = name.workflow === undefined ? 'every workflow' : printable(name.workflow);
    yield `${quoted(text)} in ${where}${name.tenant ? `, of tenant ${quoted(name.tenant)}` : ''}: ${TRACES[trace]}`;
  }
  if (operations.length + messages.length + traces.length === 0) {
    const within = (workflow ?? tenant ?? state) === undefined ? '' : ' within these filters';
    yield `Not known: the search found no record of ${quoted(text)}${within}. ${NO_RECORD}`;
    if (tenant === undefined)
      yield 'To learn whether a key was pruned, erased or imported, give all of it, and its tenant if it has one.';
  }
  if (more) yield 'More match than are listed. Give more of the key, or a workflow or a tenant.';
  if (incomplete)
    yield 'The search stopped at its bound, so something that matches may be missing. A thorough search reads every operation.';
}
