import type { Command } from 'commander';
import { CommandError, EXIT } from './exit.ts';
import { addLedgerOptions, type LedgerOptions } from './ledger-options.ts';

export interface MessageOptions extends LedgerOptions {
  readonly showBodies?: boolean;
}

/** Gives a command the one message in custody that it is about. */
export function addMessage(command: Command): Command {
  return addLedgerOptions(command.argument('<id>', 'the custody id, from `list waiting`', (id) => id.trim()));
}

export function requireBodies<Options extends MessageOptions>(options: Options): Options {
  if (options.showBodies) return options;
  throw new CommandError(EXIT.usage, 'This reaches the body of a message. Allow that with --show-bodies.');
}

export function notInCustody(custodyId: string): CommandError {
  return new CommandError(EXIT.notFound, `Message ${custodyId} is not in custody. See: quittance list custody`);
}
