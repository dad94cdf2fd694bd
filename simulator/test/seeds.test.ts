import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { SharedDatabase } from '../database.ts';
import { trySeed } from '../report.ts';
import { type Scenario, scenarioOf } from '../scenario.ts';
import { simulate } from '../simulate.ts';
import { MUTANTS, scenarioFor } from './mutants.ts';
import * as sabotage from './sabotage.ts';

let database: SharedDatabase;
beforeAll(async () => {
  database = await SharedDatabase.start();
});
afterAll(() => database.close());

const KINDS_OF_FAULT = 14;

it('keeps every promise on 100 seeds, and on more until each kind of fault is met', { timeout: 300_000 }, async () => {
  const met = new Set();
  for (let seed = 1; seed <= (met.size < KINDS_OF_FAULT ? 400 : 100); seed++) {
    const { run, failure } = await trySeed(database, seed);
    if (failure) expect.fail(failure);
    for (const { what } of run.faults) met.add(what.kind);
  }
  expect(met.size).toBe(KINDS_OF_FAULT);
});

it('replays a run exactly, from its seed or from its list of faults, whatever ran in between', async () => {
  for (const change of ['none', 'deploy', 'rewind'] as const) {
    const scenario = scenarioOf(3, change);
    const first = await simulate(database, scenario);
    await simulate(database, scenarioOf(4, change));
    expect(await simulate(database, scenario)).toEqual(first);
    expect(await simulate(database, scenario, first.faults)).toEqual(first);
  }
});

async function firstFailure(replace) {
  for (let seed = 1; seed <= 200; seed++) {
    const { failure } = await trySeed(sabotage.sabotaged(database, replace), seed, 'none');
    if (failure) return failure;
  }
}

it('reports a ledger that pretends to store a message, with the seed and a run cut down to that message', async () => {
  const failure = await firstFailure(sabotage.storesNothing);
  expect(failure).toMatch(/^Seed (\d+) breaks "no ack without evidence": m\d was acked\.\n.*--seed \1 --only none\n/);
  expect(failure.match(/"atMs"/g)).toHaveLength(1);
});

it('reports a double charge when intents are not committed', async () => {
  expect(await firstFailure(sabotage.commitsNoIntent)).toMatch(/breaks "no doubled effect": .* was charged twice/);
});

it('reports a payment that is recorded for a call that never happened', async () => {
  expect(await firstFailure(sabotage.inventsResults)).toMatch(/was recorded, and never charged/);
});

it.for(MUTANTS)('notices that $fault', async ({ ledgers, patch, profile, found }) => {
  if (patch) onTestFinished(patch());
  let caught: Scenario | undefined;
  for (let seed = 1; seed <= 60 && !caught; seed++) {
    const { scenario, violation } = await simulate(ledgers(database), scenarioFor(profile, seed));
    if (found.test(`${violation?.promise}: ${violation?.detail}`)) caught = scenario;
  }
  expect(caught).toBeDefined();
  // The sabotage is to blame, and not the profile.
  expect((await simulate(database, caught)).violation).toBeUndefined();
});
