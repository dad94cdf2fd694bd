import { resolve } from 'node:path';
import { printable, readLines, startConsole, untilInterrupted } from '@quittance/cli';
import { Command, Option } from 'commander';
import type { Ledger } from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { adapterNames } from '../../../integration-tests/brokers/index.ts';
import { paymentProvider } from '../src/payment-provider.ts';
import { type DemoBroker, inMemory } from './broker.ts';
import { runDemo } from './demo.ts';
import { sampleLines } from './sample.ts';

const CANNOT_RUN = 2;

// pnpm passes on the `--` that npm needs, and both run a script from the root, wherever it was typed.
const args = process.argv.slice(2).filter((arg) => arg !== '--');
const typedIn = process.env.INIT_CWD ?? '.';

const command = new Command('demo')
  .description('Runs orders through workers that keep dying. Exits with 1 if any was lost or doubled.')
  .option('--input <file>', 'your own JSON Lines, each like {"id":"a-1","total":42}')
  .addOption(new Option('--broker <name>', 'a local server to start, use and stop').choices(adapterNames()))
  .option('--console', 'then serve the console, with an order for each kind of decision, until Ctrl-C')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : CANNOT_RUN))
  .parse(args, { from: 'user' });

async function startBroker(adapter: string | undefined): Promise<DemoBroker> {
  if (adapter === undefined) return inMemory();
  const { onLocalServer } = await import('./local-server.ts');
  return onLocalServer(adapter, console.log);
}

async function serveConsole(ledger: Ledger): Promise<void> {
  const { loginUrl, close } = await startConsole({ ledger, by: 'you', showBodies: true });
  console.log(`\nA worker is still running, and the console is at ${loginUrl}`);
  await untilInterrupted();
  await close();
}

async function main(options: { input?: string; broker?: string; console?: true }): Promise<0 | 1> {
  const lines = options.input === undefined ? sampleLines() : await readLines(resolve(typedIn, options.input));
  const broker = await startBroker(options.broker);
  const ledger = pgliteLedger();
  try {
    return await runDemo({
      lines,
      ledger,
      broker,
      connect: paymentProvider,
      print: console.log,
      afterwards: options.console && ((): Promise<void> => serveConsole(ledger)),
    });
  } finally {
    await Promise.all([ledger.close(), broker.close()]);
  }
}

process.exitCode = await main(command.opts()).catch((error: Error) =>
  command.error(error.message.split('\n').map(printable).join('\n')),
);
