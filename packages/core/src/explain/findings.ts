import type { Trace } from '../ports/ledger/keys.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { SearchHit, SearchOptions, SearchResult } from '../ports/ledger/search.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { type Answer, answerOf, type Related, relatedOf } from './answer.ts';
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
  /** The first few that match exactly have their `answer`. So do those that match in part, if they share one key. */
  readonly operations: ReadonlyArray<SearchHit & { readonly answer?: Answer; readonly related?: readonly Related[] }>;
  /** What must be read before the list, or in its place. Both lists have sentences that are safe to print. */
  readonly warnings: readonly string[];
  /** Where the list ends short. */
  readonly notes: readonly string[];
}

/** Searches, and puts the result in words. */
export async function readFindings(ledger: Ledger, text: string, options: SearchOptions): Promise<Findings> {
  const result = await ledger.search(text, options);
  const isOneKey = !result.more && new Set(result.operations.map(({ key }) => key)).size === 1;
  const operations = await Promise.all(
    result.operations.map(async (hit, index) => {
      const isAnswered = index < MOST_ANSWERED && (isExact(hit) || (isOneKey && hit.matched === 'key-part'));
      const found = isAnswered ? await readSituation(ledger, hit) : undefined;
      return {
        ...hit,
        ...(found && { answer: answerOf(found.evidence, found.context), related: relatedOf(found.context) }),
      };
    }),
  );
  return {
    ...result,
    operations,
    warnings: [...warningsOn(text.trim(), result, options)],
    notes: [...notesOn(result)],
  };
}

/** A commit's number is small, and an order's could be the same. */
function isExact({ matched }: SearchHit): boolean {
  return matched !== 'key-part' && matched !== 'commit';
}

function* warningsOn(
  text: string,
  result: SearchResult,
  { workflow, tenant, state }: SearchOptions,
): Generator<string> {
  const { operations, messages, traces } = result;
  for (const { trace, ...name } of traces) {
    const where = name.workflow === undefined ? 'every workflow' : printable(name.workflow);
    yield `${quoted(text)} in ${where}${name.tenant ? `, of tenant ${quoted(name.tenant)}` : ''}: ${TRACES[trace]}`;
  }
  if (operations.some(isExact) || messages.length + traces.length > 0) return;
  const within = (workflow ?? tenant ?? state) === undefined ? '' : ' within these filters';
  if (operations.length > 0) {
    yield `No key is exactly ${quoted(text)}${within}. Check that what follows is what you are looking for.`;
    return;
  }
  yield `Not known: the search found no record of ${quoted(text)}${within}. ${NO_RECORD}`;
  yield 'An effect whose reply was lost has no id on record, so try its whole key, with its tenant if it has one.';
}

function* notesOn({ more, incomplete }: SearchResult): Generator<string> {
  if (more) yield 'More match than are listed. Give more of the key, or a workflow or a tenant.';
  if (incomplete)
    yield 'The search stopped at its bound, so something that matches may be missing. A thorough search reads every operation.';
}
