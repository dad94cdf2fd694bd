import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { temporaryFleet } from '../integration-tests/servers/temporary-fleet.ts';
import { chartOf } from './report/chart.ts';
import { markdownOf } from './report/table.ts';
import { SUITES } from './suites/index.ts';
import type { Bench, Table } from './suites/suite.ts';
import { Postgres } from './trial/postgres.ts';
import { buildSubject } from './trial/subject.ts';

interface Options {
  readonly quick?: true;
  readonly json?: true;
  readonly rounds: number;
  readonly seconds?: number;
  readonly only?: string[];
  readonly profile?: string;
  readonly chart?: string;
}

function positive(text: string): number {
  if (Number(text) > 0 && Number(text) <= 300) return Number(text);
  throw new InvalidArgumentError('Give a number above 0, up to 300.');
}

const command = new Command('bench')
  .description('Runs Quittance and its peers in turn, on servers of its own. Exits with 1 if any rows are wrong.')
  .addArgument(new Argument('[suites...]', 'what to measure (default: all)').choices(Object.keys(SUITES)))
  .option('--quick', 'shorter trials and smaller scenarios, and by default only the core suite')
  .option('--json', 'print the result as one line of JSON')
  .option('--rounds <number>', 'how often each contender runs', (text) => Math.ceil(positive(text)), 3)
  .option('--seconds <number>', 'the measured length of a timed trial (default: 6, or 3.5 with --quick)', positive)
  .option('--only <rows>', 'the names of the rows to measure, with commas between', (text) => text.split(','))
  .option('--profile <folder>', "keep each contender's last CPU profile there, which slows it")
  .option('--chart <file>', 'draw the core suite as SVG')
  // pnpm passes on the `--` that npm needs.
  .parse(
    process.argv.slice(2).filter((arg) => arg !== '--'),
    { from: 'user' },
  );
const { quick, json, rounds, seconds = quick ? 3.5 : 6, only, profile, chart } = command.opts<Options>();
const names = command.args.length > 0 ? command.args : quick ? ['core'] : Object.keys(SUITES);

// The servers are local, so no client has a reason to look for a cloud machine's credentials.
process.env.AWS_EC2_METADATA_DISABLED = 'true';
process.env.METADATA_SERVER_DETECTION = 'none';
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

async function measure(bench: Bench): Promise<void> {
  const machine = `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}, Postgres ${await bench.postgres.version()}`;
  const print = json ? console.error : console.log;
  print(machine);
  const suites: Record<string, Table> = {};
  for (const [name, suite] of Object.entries(SUITES).filter(([name]) => names.includes(name))) {
    suites[name] = await suite({ ...bench, say: (line) => bench.say(`${name}, ${line}`) });
    print(`\n${name}\n\n${markdownOf(suites[name])}\n`);
  }
  const core = suites.core?.rows ?? [];
  if (chart) writeFileSync(chart, chartOf(core));
  const againstInbox = core[0]?.name === 'inbox' ? core.slice(1) : [];
  const ratios = Object.fromEntries(againstInbox.map(({ name, ratio }) => [name, Number(ratio.toFixed(2))]));
  if (json)
    await new Promise((written) =>
      process.stdout.write(`${JSON.stringify({ ratios, machine, rounds, suites })}\n`, written),
    );
}

const { fleet, remove } = temporaryFleet();
try {
  const [postgres] = await Promise.all([Postgres.start(fleet), buildSubject()]);
  const span = { warmMs: Math.min(seconds * 700, 4_000), ms: seconds * 1000 };
  await measure({ fleet, postgres, rounds, quick: quick ?? false, span, only, profiles: profile, say: console.error });
} catch (error) {
  console.error('The benchmark could not finish.', error);
  process.exitCode = 1;
}
await remove();
// The queues' own clients would go on retrying the servers that have been removed.
process.exit();
