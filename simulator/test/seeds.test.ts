import { afterAll, beforeAll, expect, it } from 'vitest';
import { trySeed } from '../report.ts';
import { scenarioOf } from '../scenario.ts';
import { simulate } from '../simulate.ts';
import { Stage } from '../stage.ts';

let stage: Stage;
beforeAll(async () => {
  stage = await Stage.start();
});
afterAll(() => stage.close());

it('keeps every promise on 200 seeds, which between them meet every kind of mishap', { timeout: 300_000 }, async () => {
  const met = new Set();
  let fenced = 0;
  for (let seed = 1; seed <= 200; seed++) {
    const { run, failure } = await trySeed(stage, seed);
    if (failure) expect.fail(failure);
    for (const { what } of run.mishaps) met.add(what.kind);
    fenced += run.trace.filter((line) => line.includes('taken over, so nothing was committed')).length;
  }
  expect(met.size).toBe(13);
  expect(fenced).toBeGreaterThan(0);
});

it('holds a key while the broker has not taken its head as a dead letter', async () => {
  expect((await trySeed(stage, 771)).failure).toBeUndefined();
});

it('replays a run exactly, from its seed or from its list of mishaps, whatever ran in between', async () => {
  for (const seed of [3, 14, 15, 92]) {
    const first = await simulate(stage, scenarioOf(seed));
    await simulate(stage, scenarioOf(seed + 1));
    expect(await simulate(stage, scenarioOf(seed))).toEqual(first);
    expect(await simulate(stage, scenarioOf(seed), first.mishaps)).toEqual(first);
  }
});

/** The stage, with one of the ledger's calls replaced by a faulty one. */
function sabotaged(replace) {
  return {
    async emptyLedger(...parts) {
      const ledger = await stage.emptyLedger(...parts);
      return { ...ledger, '~store': { ...ledger['~store'], ...replace(ledger['~store']) } };
    },
  };
}

async function firstFailure(broken) {
  for (let seed = 1; seed <= 200; seed++) {
    const { failure } = await trySeed(broken, seed);
    if (failure) return failure;
  }
}

it('reports a ledger that pretends to store a message, with the seed and a run cut down to that message', async () => {
  const store = async (handovers) => handovers.map(({ deliveryId }) => ({ custodyId: '1', deliveryId }));
  const failure = await firstFailure(sabotaged(({ custody }) => ({ custody: { ...custody, store } })));
  expect(failure).toMatch(/^Seed (\d+) breaks "no ack without evidence": m\d was acked\.\n.*--seed \1\n/);
  expect(failure.match(/"atMs"/g)).toHaveLength(1);
});

it('reports a double charge when intents are not committed', async () => {
  const recordIntent = async () => 'recorded';
  const failure = await firstFailure(sabotaged(({ calls }) => ({ calls: { ...calls, recordIntent } })));
  expect(failure).toMatch(/breaks "no doubled effect": .* was charged twice/);
});

it('reports a payment that is recorded for a call that never happened', async () => {
  const optimistic = (snapshot) => ({ ...snapshot, calls: snapshot.calls && { ...snapshot.calls, effectId: 'hoped' } });
  const failure = await firstFailure(
    sabotaged((store) => ({ reserve: (...request) => store.reserve(...request).then(optimistic) })),
  );
  expect(failure).toMatch(/was recorded, and never charged/);
});
