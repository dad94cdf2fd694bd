import { type BulkResult, isUnapplied, type Ledger, lastDecision } from '@quittance/core';
import { type Command, Option } from 'commander';
import { interventionOf } from '../arguments.ts';
import { withLedger } from '../ledger-options.ts';
import type { Terminal } from '../terminal.ts';
import { conclude, whyUnchanged } from './conclusion.ts';
import { entryOption, unblock } from './outbox-entry.ts';
import { carryOut, previewOption } from './previews.ts';
import { addTargets, isNarrowed, type Target, type TargetOptions, targetOf } from './targets.ts';

type Options = TargetOptions & {
  readonly entry?: string;
  readonly separately?: boolean;
  readonly alreadyDone?: boolean;
  readonly compensated?: boolean;
};

export function addRedrive(program: Command, terminal: Terminal): void {
  addTargets(program.command('redrive'))
    .description(
      'give dead letters back to their consumer, or run a named retry now; an unknown outcome is only reconciled again',
    )
    .option('--separately', 'run conflicting payloads, each as an operation of its own')
    .addOption(
      new Option('--already-done', 'answer retention gaps: that step ran before, so go on without it').conflicts(
        'separately',
      ),
    )
    .addOption(
      new Option('--compensated', 'reopen one operation although its onFailure has compensated it').conflicts([
        'id',
        'all',
        'separately',
        'alreadyDone',
      ]),
    )
    .addOption(previewOption())
    .addOption(entryOption())
    .action(async (workflow: string | undefined, key: string | undefined, options: Options): Promise<void> => {
      if (options.entry !== undefined) return unblock(terminal, 'redrive', options.entry, options);
      const { separately, alreadyDone } = options;
      const target = targetOf(workflow, key, alreadyDone ? { cause: 'retention-gap', ...options } : options);
      await withLedger(options, async (ledger) => {
        const { result, details } = await carryOut(
          ledger,
          terminal,
          target,
          { action: 'redrive', separately, alreadyDone },
          options,
        );
        const reopened = result.matched === 0 && !separately && (await reopen(ledger, target, options));
        const hint = alreadyDone
          ? '--already-done answers a retention gap, by its --id. See: quittance list waiting'
          : 'A conflict needs --separately, a compensated operation --compensated, and a retention gap its --id or --cause. See: quittance list waiting';
        const words = reopened
          ? { thing: 'operation', done: 'reopened, to run when its message comes again', hint }
          : { thing: 'message', done: 'redriven', hint, details };
        const asked = { action: 'redrive', terms: { separately, alreadyDone } } as const;
        const earlier = await whyUnchanged(ledger, target, reopened || result, asked);
        conclude(terminal, options, target.named, reopened || result, { ...words, earlier });
      });
    });
}

export function addDiscard(program: Command, terminal: Terminal): void {
  addTargets(program.command('discard'))
    .description('delete dead letters, or a named retry, for good')
    .addOption(previewOption())
    .addOption(entryOption())
    .action(async (workflow: string | undefined, key: string | undefined, options: Options): Promise<void> => {
      if (options.entry !== undefined) return unblock(terminal, 'discard', options.entry, options);
      const target = targetOf(workflow, key, options);
      await withLedger(options, async (ledger) => {
        const { result, details } = await carryOut(ledger, terminal, target, { action: 'discard' }, options);
        const earlier = await whyUnchanged(ledger, target, result, { action: 'discard' });
        const hint = 'A message whose outside effect may exist must be resolved first. See: quittance list custody';
        conclude(terminal, options, target.named, result, {
          thing: 'message',
          done: 'discarded',
          hint,
          earlier,
          details,
        });
      });
    });
}

/** An operation that failed for good has no message here if its dead letter went elsewhere, or was discarded. */
async function reopen(ledger: Ledger, target: Target, options: Options): Promise<BulkResult | undefined> {
  const { workflow, key, tenant } = target.filter;
  if (workflow === undefined || key === undefined || isNarrowed(target)) return undefined;
  // It would redrive a message that has failed since the preview.
  if (options.preview !== undefined) return undefined;
  const evidence = await ledger.inspect({ workflow, key, tenant });
  if (evidence?.state !== 'terminal-failure') return undefined;
  const { compensated, dryRun } = options;
  if (dryRun && evidence.onFailure?.handled !== undefined && !compensated) return undefined;
  if (dryRun) return { matched: 1, done: 0 };
  const { by, reason } = interventionOf(options);
  await ledger.redrive({ workflow, key, tenant }, { by, reason, compensated });
  // With no message to count, only the record says whether somebody else reopened it first.
  const last = await lastDecision(ledger, { workflow, key, tenant });
  if (last && isUnapplied(last)) return undefined;
  return { matched: 1, done: Number(last?.by === by && last.reason === reason) };
}
