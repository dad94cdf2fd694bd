import type { Ledgers } from './database.ts';
import type { InjectedFault } from './faults.ts';
import type { Scenario } from './scenario.ts';
import { type Run, simulate } from './simulate.ts';

/** Takes away one thing after another, for as long as the run still breaks the same promise. */
export async function shrink(ledgers: Ledgers, failed: Run): Promise<Run> {
  for (const [scenario, faults] of simpler(failed)) {
    const run = await simulate(ledgers, scenario, faults);
    if (run.violation?.promise === failed.violation?.promise) return shrink(ledgers, run);
  }
  return failed;
}

function* simpler({ scenario, faults }: Run): Generator<[Scenario, readonly InjectedFault[]]> {
  const { messages, events, workers, releases } = scenario;
  for (const fewer of eachLeftOut(faults)) yield [scenario, fewer];
  for (const fewer of eachLeftOut(events)) {
    const kinds = fewer.map(({ kind }) => kind);
    if (kinds.includes('back-up') || !kinds.includes('restore')) yield [{ ...scenario, events: fewer }, faults];
  }
  for (const fewer of eachLeftOut(messages)) yield [{ ...scenario, messages: fewer }, faults];
  if (workers > 1) yield [{ ...scenario, workers: workers - 1 }, faults];
  const [release, second] = releases;
  if (second || release.handlers.length === 1) return;
  for (const handlers of eachLeftOut(release.handlers))
    yield [{ ...scenario, releases: [{ ...release, handlers }] }, faults];
}

function eachLeftOut<Item>(items: readonly Item[]): Item[][] {
  return items.map((_, index) => items.toSpliced(index, 1)).reverse();
}
