import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { adapterNames } from '../brokers/index.ts';
import { inWords, passed, type SoakOptions } from './result.ts';

const FOUND_A_FAULT = 1;
const CANNOT_RUN = 2;

function numberFrom(least: number, most: number, kind: 'number' | 'whole number' = 'number'): (text: string) => number {
  const form = kind === 'number' ? /^\d*\.?\d+$/ : /^\d+$/;
  return (text) => {
    if (form.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a ${kind} from ${least} to ${most}.`);
  };
}

// pnpm passes on the `--` that npm needs.
const args = process.argv.slice(2).filter((arg) => arg !== '--');
const { json, ...options } = new Command('chaos')
  .description(
    'Streams orders through three workers, on a Postgres and a broker of its own, while it kills, freezes, cuts, ' +
      'restarts and redeploys them, and acts as their operator. Exits with 1 if anything was lost, doubled, out of ' +
      'order, without a holder or unsettled, or if a worker crashed or grew, and with 2 if it could not run.',
  )
  .addOption(new Option('--broker <name>', 'which adapter').choices(adapterNames()).default('sqs'))
  .option('--minutes <number>', 'how long orders and faults keep coming, such as 15 or 0.5', numberFrom(0.01, 1_440), 3)
  .addOption(
    new Option('--seed <number>', 'fixes the orders and the schedule of faults')
      .argParser(numberFrom(0, Number.MAX_SAFE_INTEGER, 'whole number'))
      .default(randomInt(1_000_000), 'random'),
  )
  .option('--rate <number>', 'new orders a second', numberFrom(0.1, 2_000), 100)
  .option(
    '--lease <seconds>',
    "the handlers' lease: raise it on a slow or busy machine",
    numberFrom(1, 30, 'whole number'),
    5,
  )
  .option('--json', 'print the result as one line of JSON')
  .showHelpAfterError('Run it with --help for the options.')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : CANNOT_RUN))
  .parse(args, { from: 'user' })
  .opts<SoakOptions & { json?: true }>();

// The servers are local, so no client has a reason to look for a cloud machine's credentials.
process.env.AWS_EC2_METADATA_DISABLED = 'true';
process.env.METADATA_SERVER_DETECTION = 'none';
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const logDirectory = mkdtempSync(join(tmpdir(), 'quittance-chaos-'));
const abort = new AbortController();
setMaxListeners(0, abort.signal);
let interruption: number | undefined;

function say(line: string): void {
  const stamped = `${new Date().toISOString().slice(11, 21)} ${line}`;
  console.error(stamped);
  appendFileSync(join(logDirectory, 'progress.log'), `${stamped}\n`);
}

// Repeats are ignored: under pnpm, one Ctrl-C arrives twice.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => {
    if (interruption === undefined) say('Interrupted. Stopping the workers and the servers.');
    interruption ??= 128 + constants.signals[signal];
    abort.abort();
  });
}

function keepLogs(keep: boolean): void {
  if (keep) console.error(`The logs and the evidence are in ${logDirectory}`);
  else rmSync(logDirectory, { recursive: true });
}

async function main(): Promise<number> {
  try {
    // Loaded only now, so that --help and a wrong option are answered at once.
    const { soak } = await import('./soak.ts');
    const result = await soak(options, { logDirectory, say, abort });
    keepLogs(!passed(result));
    const text = json ? JSON.stringify(result) : inWords(result);
    await new Promise((written) => process.stdout.write(`${text}\n`, written));
    return passed(result) ? 0 : FOUND_A_FAULT;
  } catch (error) {
    if (interruption === undefined) say(`The soak could not finish. ${error instanceof Error ? error.message : error}`);
    keepLogs(interruption === undefined);
    return interruption ?? CANNOT_RUN;
  }
}

// The queue's own clients would go on retrying the servers that have been removed.
process.exit(await main());
