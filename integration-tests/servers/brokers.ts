import { Command } from 'commander';
import { installConfluentClient } from './confluent-client.ts';
import { definitionOf, serverNames } from './definition.ts';
import { Fleet } from './fleet.ts';
import { condaPackages } from './native/install.ts';
import { temporaryFleet } from './temporary-fleet.ts';

const brokers = new Command('brokers').description('Keep servers running on loopback between commands.');

brokers
  .command('up')
  .description('install and start servers, and print their addresses')
  .argument('[names...]', 'which servers', serverNames())
  .option('--json', 'print one line of JSON')
  .action(async (names: string[], options: { json?: true }) => {
    const urls: Record<string, string> = {};
    for (const name of names) {
      urls[name] = (await Fleet.standing.shared(name)).url;
      if (!options.json) console.log(`${name.padEnd(10)} ${urls[name]}`);
    }
    if (options.json) console.log(JSON.stringify(urls));
  });

brokers
  .command('down')
  .description('stop the servers and delete their data')
  .action(() => Fleet.standing.remove());

/** Does `step` for each server, even after one has failed, and prints how it went. */
async function forEach(
  names: readonly string[],
  done: string,
  step: (name: string) => Promise<unknown>,
): Promise<void> {
  const failed: string[] = [];
  for (const name of names) {
    const problem = await step(name).then(
      () => undefined,
      (error: Error) => error.message,
    );
    console.log(`${name.padEnd(10)} ${problem ?? done}`);
    if (problem !== undefined) failed.push(name);
  }
  if (failed.length > 0) throw new Error(`These servers cannot be used: ${failed.join(', ')}.`);
}

brokers
  .command('install')
  .description('download what the native mode needs, and start nothing')
  .argument('[names...]', "which servers, or confluent for that client's binary", [...serverNames(), 'confluent'])
  .action((names: string[]) =>
    forEach(names, 'is installed', async (name) =>
      name === 'confluent' ? installConfluentClient() : (await definitionOf(name)).install?.(),
    ),
  );

brokers
  .command('check')
  .description('install servers, see that each one starts, and stop them')
  .argument('[names...]', 'which servers', serverNames())
  .action(async (names: string[]) => {
    const { fleet, remove } = temporaryFleet();
    await forEach(names, 'starts', (name) => fleet.shared(name)).finally(remove);
  });

brokers
  .command('node')
  .description('download another Node, and print the directory to put first on PATH')
  .argument('<version>', 'such as 24')
  .action(async (version: string) => console.log(await condaPackages([`nodejs=${version}`])));

await brokers.parseAsync().catch((error: Error) => brokers.error(error.message));
