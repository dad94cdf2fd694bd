import type { Bulk, BulkResult, CustodyFilter, Decided, Intervention, Ledger } from '@quittance/core';
import type { Command } from 'commander';
import { addFilters, addIntervention, type FilterOptions, filterOf, interventionOf } from '../arguments.ts';
import { type Earlier, earlierDecision } from '../earlier.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions } from '../ledger-options.ts';
import { count, print, progressOn } from '../output.ts';
import type { Terminal } from '../terminal.ts';

export type TargetOptions = LedgerOptions &
  FilterOptions &
  Intervention & {
    readonly id?: readonly string[];
    readonly preview?: string;
    readonly all?: boolean;
    readonly dryRun?: boolean;
  };

/** What a command is to act on. */
export interface Target {
  readonly filter: CustodyFilter;
  /** Whether it names what it means, which it is then an error not to find. */
  readonly named: boolean;
}

/** Gives a command the ways to choose what it acts on. */
export function addTargets(command: Command): Command {
  command
    .argument('[workflow]', "only this workflow's")
    .argument('[key]', 'only this operation')
    .option('--id <custody id>', 'only this message, from `list waiting`; may be repeated, or a list with commas', ids);
  addFilters(command)
    .option('--all', 'everything that matches')
    .option('--dry-run', 'say what would be changed, and change nothing');
  return addLedgerOptions(addIntervention(command));
}

function ids(text: string, earlier: readonly string[] = []): string[] {
  return [...new Set([...earlier, ...(text.match(/[^\s,]+/g) ?? [text])])];
}

/** A key that was left out by mistake must not widen a command to a whole workflow, so more than one needs `--all`. */
export function targetOf(workflow: string | undefined, key: string | undefined, options: TargetOptions): Target {
  const named = key !== undefined || options.id !== undefined;
  if (!named && !options.all && !options.dryRun && options.preview === undefined) {
    throw new CommandError(
      EXIT.usage,
      'Name an operation or an --id, or say --all for everything that matches. --dry-run counts it.',
    );
  }
  const { id = [] } = options;
  const messages = id.length > 1 ? { custodyIds: id } : { custodyId: id[0] };
  return { filter: { ...filterOf(options), workflow, key, ...messages }, named };
}

/** Whether anything but the operation's own name narrows the choice. */
export function isNarrowed({ filter: { workflow: _workflow, key: _key, tenant: _tenant, ...rest } }: Target): boolean {
  return Object.values(rest).some((value) => value !== undefined);
}

export function bulkOf(terminal: Terminal, options: Intervention & Bulk): Intervention & Bulk {
  return { ...interventionOf(options), dryRun: options.dryRun, onProgress: progressOn(terminal) };
}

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
