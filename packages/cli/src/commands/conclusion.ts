import type { BulkResult, Decided, Ledger } from '@quittance/core';
import { type Earlier, earlierDecision } from '../earlier.ts';
import { CommandError, EXIT } from '../exit.ts';
import { count, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import type { Target, TargetOptions } from './targets.ts';

/** The decision that explains why nothing was done to the one thing that a command named. */
export async function whyUnchanged(
  ledger: Ledger,
  { filter }: Target,
  { done }: BulkResult,
  asked: Decided,
): Promise<Earlier | undefined> {
  const { custodyId, workflow, key, tenant } = filter;
  const about =
    custodyId === undefined ? workflow !== undefined && key !== undefined && { workflow, key, tenant } : { custodyId };
  if (done > 0 || !about) return undefined;
  const earlier = await earlierDecision(ledger, about, asked);
  if (!earlier?.json.alreadyDone || asked.action === 'resolve') return earlier;
  // A message that is still there to be decided was left for some other reason.
  const held = await ledger.custody(about);
  return held.some(({ dueAt }) => asked.action === 'discard' || !dueAt) ? undefined : earlier;
}

/** What a dry run adds to its count. */
export interface Details {
  readonly json: object;
  readonly lines: readonly string[];
}

interface Wording {
  readonly thing: string;
  /** Such as `redriven`. */
  readonly done: string;
  /** Why a thing that was named may not have matched. */
  readonly hint: string;
  readonly earlier?: Earlier | undefined;
  readonly details?: Details | undefined;
}

export function conclude(
  terminal: Terminal,
  options: TargetOptions,
  named: boolean,
  result: BulkResult,
  words: Wording,
): void {
  const { dryRun = false } = options;
  const earlier = dryRun && result.matched > 0 ? undefined : words.earlier;
  const report = { ...result, dryRun, ...words.details?.json, ...earlier?.json };
  if (named && result.matched === 0) {
    if (earlier && options.json) print(terminal, options, report, () => []);
    const refusal = earlier?.sentence ?? `Nothing by that name can be ${words.done}.`;
    throw new CommandError(EXIT.notFound, earlier?.json.alreadyDone ? refusal : `${refusal} ${words.hint}`);
  }
  print(terminal, options, report, () => [
    dryRun
      ? `${count(result.matched, words.thing)} would be ${words.done}. Nothing was changed.`
      : (earlier?.sentence ?? `${count(result.done, words.thing)} ${words.done}, of ${result.matched} that matched.`),
    ...(words.details?.lines ?? []),
  ]);
  const left = (options.id?.length ?? 0) - result.done;
  if (options.id && options.id.length > 1 && left > 0 && !dryRun && options.preview === undefined)
    throw new CommandError(
      EXIT.unfinished,
      `${left} of the ${options.id.length} that were named could not be ${words.done}. --dry-run says why.`,
    );
}
