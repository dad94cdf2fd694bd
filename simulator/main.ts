import { Command, InvalidArgumentError, Option } from 'commander';
import { SharedDatabase } from './database.ts';
import { lastVersion } from './last-version.ts';
import { storyOf, trySeed } from './report.ts';
import { CHANGES, type Change } from './scenario.ts';

function whole(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = new Command('simulate')
  .description('Runs the real core and SQL under seeded faults. Exits with 1 if a promise is broken.')
  .option('--seeds <count>', 'how many seeds to run', whole, 1_000)
  .option('--from <seed>', 'the first of them', whole, 1)
  .option('--seed <seed>', 'run this one alone, and print its trace', whole)
  .addOption(new Option('--only <change>', 'give every seed this kind of change').choices(CHANGES))
  .parse(process.argv.filter((argument) => argument !== '--'))
  .opts<{ seeds: number; from: number; seed?: number; only?: Change }>();

const first = options.seed ?? options.from;
let count = options.seed === undefined ? options.seeds : 1;
const tally = { seeds: 0, failed: 0, steps: 0, faults: 0, neededPerson: 0 };
const database = await SharedDatabase.start(options.only === 'upgrade' ? await lastVersion() : undefined);
// A long run that is interrupted still says how far it came.
process.once('SIGINT', () => {
  count = tally.seeds;
  process.exitCode = 130;
});
while (tally.seeds < count) {
  const { run, failure } = await trySeed(database, first + tally.seeds++, options.only);
  tally.failed += failure ? 1 : 0;
  tally.steps += run.steps;
  tally.faults += run.faults.length;
  tally.neededPerson += run.neededPerson ? 1 : 0;
  if (failure || options.seed !== undefined) console.log(`${failure ?? storyOf(run)}\n`);
  if (tally.seeds % 500 === 0) console.error(`${tally.seeds} of ${count} seeds, ${tally.failed} failed`);
}
await database.close();
const { user, system } = process.cpuUsage();
console.log(JSON.stringify({ ...tally, cpuSeconds: Math.round((user + system) / 1e6) }));
if (tally.failed > 0) process.exitCode = 1;
