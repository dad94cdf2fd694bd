import {
  type BulkPlan,
  type BulkProgress,
  type BulkResult,
  LEFT_OUT,
  type Ledger,
  type Preview,
  quoted,
} from '@quittance/core';
import { Option } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { count, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import type { Details } from './conclusion.ts';
import { groupTable } from './failures.ts';
import { bulkOf, type Target, type TargetOptions } from './targets.ts';

const SHOWN_GROUPS = 20;

export function previewOption(): Option {
  return new Option('--preview <token>', 'only what the --dry-run that printed this token saw')
    .argParser((token) => token.trim())
    .conflicts('dryRun');
}

/** Redrives or discards the messages of a target, or in a dry run previews that. */
export async function carryOut(
  ledger: Ledger,
  terminal: Terminal,
  { filter }: Target,
  plan: BulkPlan,
  options: TargetOptions,
): Promise<{ readonly result: BulkResult; readonly details?: Details }> {
  if (options.dryRun) {
    const preview = await ledger.preview(filter, plan);
    return { result: { matched: preview.matched, done: 0 }, details: detailsOf(preview) };
  }
  const { action, ...terms } = plan;
  const { preview } = options;
  const result = await ledger[`${action}All`](filter, { ...bulkOf(terminal, options), ...terms, preview });
  const earlier = result.matched === 0 && preview && (await ledger['~store'].operating.progressOf(preview));
  if (!earlier) return { result };
  if (options.json)
    print(terminal, options, { ...result, dryRun: false, alreadyDone: true, progress: earlier }, () => []);
  throw new CommandError(EXIT.notFound, usedBy(earlier));
}

function detailsOf({ token, matched, groups, messages, leftOut }: Preview): Details {
  const why = leftOut.map((each) => `${count(each.count, 'message')} left out: ${LEFT_OUT[each.why]}`);
  const next = `To act on these and no others, repeat the command with this in place of --dry-run: --preview ${token} --reason <why>`;
  return {
    json: { ...(matched > 0 && { preview: token }), groups, messages, leftOut },
    lines: matched === 0 ? why : ['', ...groupTable(groups, SHOWN_GROUPS), '', ...why, next],
  };
}

function usedBy({ state, by, at, reason, done, matched }: BulkProgress): string {
  const start = `by ${quoted(by)} at ${at.toISOString()}: ${quoted(reason)}.`;
  if (state === 'finished') return `Already done ${start} It changed ${count(done, 'message')}.`;
  const rest = state === 'running' ? 'It goes on.' : 'It has stopped. For the rest, begin again with --dry-run.';
  return `Already started ${start} It has done ${done} of ${matched}. ${rest}`;
}
