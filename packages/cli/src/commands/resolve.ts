import {
  type BulkResult,
  type CustodyFilter,
  canResolve,
  hasCode,
  type Ledger,
  type OperationRef,
  type Resolution,
  sharedEffectWarning,
} from '@quittance/core';
import { type Command, Option } from 'commander';
import { interventionOf, utcTime } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { withLedger } from '../ledger-options.ts';
import { count } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { conclude, type Details, whyUnchanged } from './conclusion.ts';
import { addTargets, bulkOf, isNarrowed, type TargetOptions, targetOf } from './targets.ts';

type Options = TargetOptions & {
  readonly happened?: string;
  readonly notHappened?: boolean;
  readonly newKey?: boolean;
  readonly abandon?: boolean;
  readonly asOf?: Date;
  readonly yes?: boolean;
};

type ForMany = Exclude<Resolution, { outcome: 'happened' }>;

interface WithWorkers {
  readonly leftToWorkers: number;
  /** Set where the count stopped early. */
  readonly atLeast?: true;
}

/** How many messages are read to count those that are left to workers. */
const MOST_READ = 1_000;

const WORDS = {
  thing: 'operation',
  done: 'resolved',
  hint: 'Only an unknown outcome can, or with --abandon an unrecorded effect. See: quittance explain',
};

export function addResolve(program: Command, terminal: Terminal): void {
  addTargets(program.command('resolve'))
    .description('decide an outside call whose outcome is unknown, once you have asked the provider')
    .addOption(
      new Option('--happened <effect id>', "it took effect, under this id of the provider's").conflicts([
        'notHappened',
        'abandon',
      ]),
    )
    .addOption(
      new Option('--not-happened', 'it had no effect and never will, so the provider is called again').conflicts(
        'abandon',
      ),
    )
    .addOption(
      new Option(
        '--new-key',
        'with --not-happened: call under another key, if the provider replays a stored error',
      ).conflicts(['happened', 'abandon']),
    )
    .option('--abandon', 'give it up, with its outcome still unknown, or its effect not recorded')
    .option('--as-of <time>', 'when you asked the provider, in UTC; it is refused if a call was made since', utcTime)
    .option('--yes', 'do not ask before giving it an effect id that another operation has')
    .addHelpText(
      'after',
      '\nWith --all, --id or a filter, it takes only what waits for a person. With --older-than, it also refuses\n' +
        'each operation that has made a call in that time, though --dry-run counts those.',
    )
    .action(async (workflow: string | undefined, key: string | undefined, options: Options): Promise<void> => {
      const resolution = resolutionOf(options);
      const target = targetOf(workflow, key, options);
      const operation = workflow !== undefined &&
        key !== undefined &&
        !isNarrowed(target) && { workflow, key, tenant: options.tenant };
      if (!operation && (resolution.outcome === 'happened' || options.asOf)) {
        throw new CommandError(
          EXIT.usage,
          '--happened and --as-of are for one operation. Give its workflow and its key, and no filter.',
        );
      }
      await withLedger(options, async (ledger): Promise<void> => {
        // Counted first, since what is resolved waits for a worker too.
        const withWorkers = operation ? { leftToWorkers: 0 } : await countWithWorkers(ledger, target.filter);
        const result = operation
          ? await resolveOne(terminal, ledger, operation, resolution, options)
          : await ledger.resolveAll(target.filter, { ...(resolution as ForMany), ...bulkOf(terminal, options) });
        const earlier = await whyUnchanged(ledger, target, result, { action: 'resolve', terms: resolution });
        conclude(terminal, options, target.named, result, { ...WORDS, earlier, ...leftOutWords(withWorkers) });
      });
    });
}

/** The messages with an unknown outcome that match, and that a resolve of many leaves out. */
async function countWithWorkers(ledger: Ledger, filter: CustodyFilter): Promise<WithWorkers> {
  if ((filter.cause ?? 'indeterminate') !== 'indeterminate') return { leftToWorkers: 0 };
  const entries = await ledger.custody({ ...filter, cause: 'indeterminate', limit: MOST_READ });
  const leftToWorkers = entries.filter(({ dueAt }) => dueAt).length;
  return { leftToWorkers, ...(entries.length === MOST_READ && { atLeast: true }) };
}

function leftOutWords(withWorkers: WithWorkers): { hint?: string; details?: Details } {
  const { leftToWorkers, atLeast } = withWorkers;
  if (leftToWorkers === 0 && !atLeast) return {};
  const amount =
    leftToWorkers === 0 ? 'any message' : `${atLeast ? 'at least ' : ''}${count(leftToWorkers, 'message')}`;
  const hint =
    `Left out: ${amount} with an unknown outcome that workers have not given up on. ` +
    'Wait, or resolve each by its workflow and key. See: quittance list custody --cause indeterminate';
  return { hint, details: { json: withWorkers, lines: [hint] } };
}

async function resolveOne(
  terminal: Terminal,
  ledger: Ledger,
  operation: OperationRef,
  resolution: Resolution,
  options: Options,
): Promise<BulkResult> {
  const isOpen = async (): Promise<boolean> => canResolve(await ledger.inspect(operation), resolution);
  if (!(await isOpen())) return { matched: 0, done: 0 };
  const warning =
    resolution.outcome === 'happened' && (await sharedEffectWarning(ledger, operation, resolution.effectId));
  if (warning) await confirm(terminal, warning, options);
  const warned = { matched: 1, ...(warning && { warning }) };
  if (options.dryRun) return { ...warned, done: 0 };
  try {
    await ledger.resolve(operation, { ...resolution, ...interventionOf(options), asOf: options.asOf });
    return { ...warned, done: 1 };
  } catch (error) {
    // It was decided a moment ago, which is answered as if that had been earlier.
    if (hasCode(error, 'NOT_INDETERMINATE') && !(await isOpen())) return { matched: 0, done: 0 };
    throw error;
  }
}

/** A script has nobody to ask, so it is only warned. */
async function confirm({ err, ask }: Terminal, warning: string, { yes, json, dryRun }: Options): Promise<void> {
  err(`Warning: ${warning}\n`);
  if (!ask || yes || json || dryRun) return;
  if (!/^y(es)?$/i.test((await ask('Resolve it all the same? [y/N] ')).trim()))
    throw new CommandError(EXIT.failed, 'Nothing was resolved.');
}

function resolutionOf({ happened, notHappened, newKey, abandon }: Options): Resolution {
  if (happened !== undefined) return { outcome: 'happened', effectId: happened };
  if (notHappened) return { outcome: 'not-happened', ...(newKey && { newKey }) };
  if (abandon) return { outcome: 'abandoned' };
  throw new CommandError(
    EXIT.usage,
    'Say what the provider told you: --happened <effect id>, --not-happened or --abandon.',
  );
}
