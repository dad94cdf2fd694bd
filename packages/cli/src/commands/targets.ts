import type { Bulk, CustodyFilter, Intervention } from '@quittance/core';
import type { Command } from 'commander';
import { addFilters, addIntervention, type FilterOptions, filterOf, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions } from '../ledger-options.ts';
import { progressOn } from '../output.ts';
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
