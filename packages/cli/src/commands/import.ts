import {
  type Bulk,
  handlersIn,
  type ImportResult,
  type Intervention,
  type Ledger,
  quoted,
  type Worker,
} from '@quittance/core';
import { type Command, Option } from 'commander';
import { addIntervention, collect, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { type Columns, type GivenKey, keysInFile, keysInRows } from '../key-file.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { count, print, progressOn } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface Options extends LedgerOptions, Intervention, Bulk, Columns {
  readonly file?: readonly string[];
  readonly query?: string;
  readonly tenant?: string;
}

const EXAMPLES = `
Examples:
  quittance import record-order --query "select order_id from inbox" --worker worker.ts --reason "moving over"
  quittance import record-order charge-card --file inbox.csv --column order_id --reason "moving over"`;

export function addImport(program: Command, terminal: Terminal): void {
  const command = program
    .command('import')
    .description('record keys that an earlier system has handled, so that their messages do not run again')
    .argument('<workflow...>', 'each handler whose work that system has done')
    .addOption(
      new Option('--file <path>', 'one key on each line, or CSV with --column; may be repeated')
        .argParser(collect)
        .conflicts('query'),
    )
    .option('--query <sql>', "a query on the ledger's database, instead")
    .option('--column <name>', 'the column of the keys')
    .option('--tenant <tenant>', 'the tenant of all the keys')
    .addOption(new Option('--tenant-column <name>', "the column of each key's tenant, instead").conflicts('tenant'))
    .option('--dry-run', 'read and count the keys, and import none')
    .addHelpText('after', EXAMPLES);
  addLedgerOptions(addIntervention(command)).action(async (workflows: string[], options: Options): Promise<void> => {
    if ((options.file ?? options.query) === undefined)
      throw new CommandError(EXIT.usage, 'Say where the keys are, with --file or --query.');
    const imported = await withLedger(options, async (ledger, worker) => {
      if (worker) checkHandlers(worker, workflows, options);
      const results = await importAll(ledger, workflows, options, terminal);
      if (!worker && !options.dryRun) await cautionIfUnused(ledger, workflows, terminal);
      return results;
    });
    const { dryRun = false } = options;
    print(terminal, options, { ...imported, dryRun }, () => [lineOf(imported, workflows, dryRun)]);
    const { open } = imported;
    if (open === 0) return;
    throw new CommandError(
      EXIT.unfinished,
      `Both systems may have worked on ${count(open, 'key')}, whose operations here are running, have an outside call ` +
        'or have run onFailure. Those were left as they are. See: quittance list',
    );
  });
}

/** All the keys are read once before any is imported, so that a bad one leaves no import half done. */
async function importAll(
  ledger: Ledger,
  workflows: string[],
  options: Options,
  terminal: Terminal,
): Promise<ImportResult> {
  const { file: files = [], query, tenant } = options;
  async function* keys(): AsyncGenerator<GivenKey> {
    if (query !== undefined) yield* keysInRows(ledger['~store'].operating.rowsOf(query), options);
    for (const file of files) yield* keysInFile(file, options);
  }
  const run = (bulk: Bulk): Promise<ImportResult> =>
    ledger.import({ workflow: workflows, tenant, keys: keys() }, { ...interventionOf(options), ...bulk });

  const found = await run({ dryRun: true, onProgress: progressOn(terminal, ({ matched }) => `${matched} checked`) });
  if (found.matched === 0) throw new CommandError(EXIT.notFound, 'There are no keys there, so nothing was imported.');
  if (options.dryRun) return found;
  return run({ onProgress: progressOn(terminal, ({ matched }) => `${matched} of ${found.matched} done`) });
}

/** Keys under a name that no handler has would match nothing, and every message would run again. */
function checkHandlers(worker: Worker, workflows: readonly string[], { tenant, tenantColumn }: Options): void {
  const policies = (worker['~options'].consumers ?? [])
    .flatMap(({ handler }) => handlersIn(handler))
    .map(({ policy }) => policy);
  for (const workflow of workflows) {
    const policy = policies.find((each) => each.workflow === workflow);
    if (!policy) {
      const known = policies.map((each) => quoted(each.workflow)).join(', ');
      throw new CommandError(EXIT.notFound, `The worker has no workflow ${quoted(workflow)}. It has: ${known}.`);
    }
    const { fixedTenant } = policy;
    if (fixedTenant === undefined ? (tenant ?? tenantColumn) : fixedTenant === (tenant ?? '') && !tenantColumn)
      continue;
    const fix =
      fixedTenant === undefined
        ? 'has tenants. Add --tenant or --tenant-column'
        : fixedTenant === ''
          ? 'has no tenant. Leave the tenant out'
          : `has one tenant. Give --tenant ${quoted(fixedTenant)}`;
    throw new CommandError(EXIT.usage, `The handler of ${quoted(workflow)} ${fix}.`);
  }
}

async function cautionIfUnused(ledger: Ledger, workflows: readonly string[], terminal: Terminal): Promise<void> {
  const unused = (await ledger['~store'].operating.unusedImports()).map(({ workflow }) => workflow);
  for (const workflow of workflows.filter((each) => unused.includes(each))) {
    terminal.err(
      `No worker has had ${quoted(workflow)} with such a tenant yet. To check the names before one starts, run: quittance doctor\n`,
    );
  }
}

function lineOf({ matched, done }: ImportResult, workflows: readonly string[], dryRun: boolean): string {
  const names = workflows.map(quoted).join(' and ');
  return dryRun
    ? `${count(matched, 'key')} would be imported for ${names}. Nothing was changed.`
    : `${count(done, 'key')} imported for ${names}, of ${matched} read${workflows.length > 1 ? ' for each' : ''}.`;
}
