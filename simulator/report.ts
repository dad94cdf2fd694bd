import type { Ledgers } from './database.ts';
import { type Change, scenarioOf } from './scenario.ts';
import { shrink } from './shrink.ts';
import { type Run, simulate } from './simulate.ts';

/** Runs one seed. If it breaks a promise, `failure` tells of the smallest run that still does. */
export async function trySeed(
  ledgers: Ledgers,
  seed: number,
  only?: Change,
): Promise<{ run: Run; failure: string | undefined }> {
  const run = await simulate(ledgers, scenarioOf(seed, only));
  if (!run.violation) return { run, failure: undefined };
  const smallest = await shrink(ledgers, run);
  const headline = `Seed ${seed} breaks "${smallest.violation?.promise}": ${smallest.violation?.detail}.`;
  const shrunk = `Shrunk to ${smallest.faults.length} of its ${run.faults.length} faults:`;
  return {
    run,
    failure: [
      headline,
      `Replay it with: pnpm simulate --seed ${seed}${only ? ` --only ${only}` : ''}`,
      shrunk,
      storyOf(smallest),
    ].join('\n'),
  };
}

export function storyOf({ scenario: { releases, events, messages, ...settings }, trace }: Run): string {
  return [...[settings, ...releases, ...events, ...messages].map((part) => JSON.stringify(part)), ...trace].join('\n');
}
