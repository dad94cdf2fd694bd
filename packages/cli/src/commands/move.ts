import { type Intervention, type Ledger, type MoveName, quoted } from '@quittance/core';
import { type Command, Option } from 'commander';
import { addIntervention, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { count } from '../output.ts';
import type { Terminal } from '../terminal.ts';
import { conclude } from './conclusion.ts';
import { bulkOf } from './targets.ts';

interface Options extends LedgerOptions, Intervention {
  readonly consumer?: string;
  readonly tenant?: string;
  readonly toConsumer?: string;
  readonly toWorkflow?: string;
  readonly toTenant?: string;
  readonly toKey?: string;
  readonly finished?: boolean;
  readonly allowRepeats?: boolean;
}

const EXAMPLES = `
Examples:
  quittance move --consumer orders --to-consumer shop-orders --dry-run
  quittance move charge --to-workflow charge-card --finished --reason "renamed"
  quittance move charge order-51 --to-tenant acme --reason "tenants were added"`;

const WHY_STAYED = 'What is running can be moved once it has ended. What the new name already has is never merged.';
const MAY_HAVE_RUN =
  'Unfinished work also stays if its new name may have run and been pruned. If you know that it has not, add --allow-repeats.';

export function addMove(program: Command, terminal: Terminal): void {
  const command = program
    .command('move')
    .description('give open work to a renamed consumer, workflow, tenant or key')
    .argument('[workflow]', 'the old name of the workflow')
    .argument('[key]', 'only this operation')
    .option('--tenant <tenant>', "only this tenant's; '' for those that have none")
    .option('--to-workflow <name>', 'the new workflow')
    .option('--to-tenant <tenant>', "the new tenant; '' for none")
    .option('--to-key <key>', 'the new key of one operation')
    .option('--finished', 'move finished operations too, so that copies of their messages do not run again')
    .option('--allow-repeats', 'move unfinished operations even to a name that may have run and been pruned')
    .addOption(
      new Option('--consumer <name>', "move this consumer's custody, instead").conflicts([
        'tenant',
        'toWorkflow',
        'toTenant',
        'toKey',
        'finished',
        'allowRepeats',
      ]),
    )
    .option('--to-consumer <name>', 'the new name of that consumer')
    .option('--dry-run', 'count what would be moved, and move nothing')
    .addHelpText('after', EXAMPLES);
  addLedgerOptions(addIntervention(command)).action(
    async (workflow: string | undefined, key: string | undefined, options: Options & { dryRun?: boolean }) => {
      const [from, to] = namesOf(workflow, key, options);
      const { result, cautions } = await withLedger(options, async (ledger) => {
        const cautions = [...(await leftBehind(ledger, from, to, options)), ...(await unknownName(ledger, to))];
        const { finished, allowRepeats } = options;
        const result = await ledger.move(from, to, { ...bulkOf(terminal, options), finished, allowRepeats });
        return { result, cautions };
      });
      const thing = from.consumer === undefined ? 'operation' : 'message';
      const hint = 'Check the key and --tenant. A finished operation needs --finished.';
      conclude(terminal, options, key !== undefined, result, { thing, done: 'moved', hint });
      for (const caution of cautions) terminal.err(`${caution}\n`);
      if (options.dryRun || result.done === result.matched) return;
      const why = from.consumer === undefined && !options.allowRepeats ? `${WHY_STAYED} ${MAY_HAVE_RUN}` : WHY_STAYED;
      throw new CommandError(EXIT.unfinished, `${count(result.matched - result.done, thing)} stayed. ${why}`);
    },
  );
}

async function leftBehind(ledger: Ledger, from: MoveName, to: MoveName, options: Options): Promise<string[]> {
  if (options.finished || from.consumer !== undefined) return [];
  const matched = async (finished: boolean): Promise<number> =>
    (await ledger.move(from, to, { ...interventionOf(options), dryRun: true, finished })).matched;
  const left = (await matched(true)) - (await matched(false));
  if (left <= 0) return [];
  return [
    `This leaves ${count(left, 'finished operation')} under the old name, so a copy of such a message would run again. ` +
      'To prevent that, use --finished.',
  ];
}

/** The new code may not have started yet, so a name that looks mistyped is not refused. */
async function unknownName(ledger: Ledger, { consumer, workflow }: MoveName): Promise<string[]> {
  const wanted = consumer ?? workflow;
  if (wanted === undefined) return [];
  const live = (await ledger.status()).workers.flatMap(({ consumers }) => consumers);
  const names = new Set(live.flatMap(({ name, workflows }) => (consumer === undefined ? workflows : name)));
  if (names.size === 0 || names.has(wanted)) return [];
  return [
    `No live worker has ${quoted(wanted)}, so the work waits for one. They have: ${[...names].map(quoted).join(', ')}.`,
  ];
}

function namesOf(workflow: string | undefined, key: string | undefined, options: Options): [MoveName, MoveName] {
  const { consumer, toConsumer, toWorkflow, toTenant, toKey } = options;
  if (workflow === undefined && consumer !== undefined && toConsumer !== undefined)
    return [{ consumer }, { consumer: toConsumer }];
  if (
    workflow === undefined ||
    (consumer ?? toConsumer) !== undefined ||
    (toWorkflow ?? toTenant ?? toKey) === undefined
  ) {
    throw new CommandError(
      EXIT.usage,
      'Name a workflow with --to-workflow, --to-tenant or --to-key, or a --consumer with --to-consumer.',
    );
  }
  if (toKey !== undefined && key === undefined)
    throw new CommandError(EXIT.usage, '--to-key is for one operation. Give its workflow and its key.');
  // As in the other commands, a key with no tenant names the operation that has none.
  const { tenant = key === undefined ? undefined : '' } = options;
  return [
    { workflow, key, tenant },
    { workflow: toWorkflow, key: toKey, tenant: toTenant },
  ];
}
