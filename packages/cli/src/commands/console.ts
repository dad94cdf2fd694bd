import { type ConsoleOptions, startConsole } from '@quittance/console';
import { coverageOf } from '@quittance/core';
import type { Command } from 'commander';
import { collect, wholeNumber } from '../arguments.ts';
import { untilInterrupted } from '../interruption.ts';
import { addLedgerOptions, type LedgerOptions, withWholeLedger } from '../ledger-options.ts';
import type { Printing } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Options = LedgerOptions &
  Omit<ConsoleOptions, 'ledger' | 'token' | 'allowedHosts'> & { readonly allowHost?: string[] };

export function addConsole(program: Command, terminal: Terminal): void {
  addLedgerOptions(program.command('console'))
    .description('serve a web page for the ledger, until Ctrl-C; its token is $QUITTANCE_CONSOLE_TOKEN, or else random')
    .option('--port <number>', '0 takes any free one', wholeNumber(0, 65_535), 4780)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--allow-host <name>', 'a further name that browsers reach it by; may be repeated', collect)
    .option('--read-only', 'refuse every change')
    .option('--show-bodies', 'show the bodies and headers of messages in custody')
    .option('--by <name>', 'the name that its forms offer, until one is typed')
    .action((options: Options): Promise<void> => {
      const { port, host, showBodies, by, allowHost: allowedHosts } = options;
      const token = process.env.QUITTANCE_CONSOLE_TOKEN || undefined;
      return withWholeLedger(options, async (ledger, otherShards) => {
        // A ledger that cannot be used is reported here, and not on the first page.
        await coverageOf(ledger).ledger.actions({ limit: 1 });
        const readOnly = options.readOnly || otherShards.length > 0;
        await serveConsole(
          terminal,
          { ledger, otherShards, port, host, readOnly, showBodies, by, allowedHosts, token },
          options,
        );
      });
    });
}

export async function serveConsole(terminal: Terminal, options: ConsoleOptions, { json }: Printing): Promise<void> {
  const { url, loginUrl, close } = await startConsole(options);
  // A token that was given is not repeated into whatever keeps this output.
  const shown = options.token === undefined ? loginUrl : url;
  terminal.out(`${json ? JSON.stringify({ url: shown }) : `The console is at ${shown}`}\n`);
  await untilInterrupted();
  await close();
}
