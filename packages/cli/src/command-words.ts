/** The ledger's calls that commands make. Their errors begin with the call and the argument at fault. */
const ARGUMENT =
  /^(?:move|edit|replace|import|erase|rebuild|dismiss|declareLoss|unblock|prune|pause|resume|return|list|custody|failures|preview|outbox|actions|incidents|(?:redrive|discard|resolve)(?:All)?): ([\w.]+)(?= must| is | \()/;

/** The arguments that are not a flag of the same name. */
const NAMES: Readonly<Record<string, string>> = {
  custodyId: '--id',
  custodyIds: '--id',
  failedSince: '--since',
  failedBefore: '--until',
  trendOver: '--trend',
  effectId: '--happened',
  keyPrefix: '--key',
  id: 'The id',
  key: 'The key',
  workflow: 'The workflow',
};

/** An error of the ledger's, with flags and commands in place of arguments and calls. */
export function inCommandWords(message: string): string {
  return message
    .replace(ARGUMENT, (_, path: string) => wordFor(path.replace(/^from\./, '')))
    .replace(/\bledger\.(incidents|outbox)\(\)/, '`quittance list $1`')
    .replace(/Inspect it again\.$/, 'See: quittance explain');
}

function wordFor(argument: string): string {
  return NAMES[argument] ?? `--${argument.replace('.', '-').replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
