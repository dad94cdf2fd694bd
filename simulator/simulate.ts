import { Chance } from '../packages/testing/src/simulation/chance.ts';
import { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import { Facts } from './facts.ts';
import { Judge, type Violation } from './judge.ts';
import { drawnFate, type Mishap, replayedFate } from './mishaps.ts';
import type { Scenario } from './scenario.ts';
import type { Change, Stage } from './stage.ts';
import { LEASE_MS } from './timing.ts';
import { World } from './world.ts';

/** How long the workers get to finish, once the last message is sent and the last mishap is over. */
const PATIENCE_MS = 90_000;
/** Catches a loop that lets no time pass. */
const MOST_STEPS = 50_000;
const MOST_ROUNDS = 12;

export interface Run {
  readonly scenario: Scenario;
  readonly mishaps: readonly Mishap[];
  readonly trace: readonly string[];
  readonly steps: number;
  /** Whether the workers left something to a person. */
  readonly neededPerson: boolean;
  readonly violation: Violation | undefined;
}

/** Runs a scenario to its end or its first broken promise, with the given mishaps or else those of its seed. */
export async function simulate(stage: Stage, scenario: Scenario, mishaps?: readonly Mishap[]): Promise<Run> {
  const clock = new VirtualClock(String(scenario.seed));
  const facts = new Facts(scenario);
  const judge = new Judge(facts);
  const trace: string[] = [];
  const note = (line: string): void => void trace.push(`${String(clock.now()).padStart(6)} ms  ${line}`);
  const ledger = await stage.emptyLedger(clock, (change) => {
    note(describe(change));
    judge.committed(change);
  });
  const { rows } = await clock.instantly(ledger.query<{ now: Date }>('select now()'));
  const fate = mishaps ? replayedFate(mishaps) : drawnFate(new Chance(`fate:${scenario.seed}`));
  const world = new World({ clock, ledger, epochMs: Number(rows[0]?.now), facts, judge, fate, note });
  let steps = 0;

  /** What workers must still do by themselves. */
  function unfinished(): string | undefined {
    if (world.broker.takeStock() > 0) return 'the broker still has messages';
    if (facts.sent.length < scenario.parcels.length) return 'messages are still to be sent';
    if (facts.dueRows().length > 0) return 'custody rows are still due';
    if ([...facts.outbox.values()].some(({ state }) => state === 'pending')) return 'outbox entries are still pending';
    if (world.person.busy > 0) return "a person's call got no answer";
    return world.fleet.anyFrozen || clock.now() <= world.troubledUntil + 20 ? 'a mishap is not over' : undefined;
  }

  async function runUntilQuiet(): Promise<void> {
    const since = Math.max(clock.now(), scenario.parcels.at(-1)?.atMs ?? 0);
    for (let left = unfinished(); left && !judge.violation; steps++) {
      const inTime = clock.now() < Math.max(since, world.troubledUntil) + PATIENCE_MS && steps < MOST_STEPS;
      judge.require(inTime, 'everything finishes or waits for a person', left);
      // Polls cost more than all else. While nothing is held or on its way, they come at growing intervals.
      const idleMs = clock.now() - world.busyAt;
      if (idleMs > 2 * LEASE_MS && clock.nextAt - clock.now() > 20) clock.leap(Math.min(idleMs, 8_000));
      await clock.step();
      left = unfinished();
      judge.checkChain();
    }
  }

  await runUntilQuiet();
  const neededPerson = facts.custody.size > 0;
  for (let round = 0; round < MOST_ROUNDS && facts.custody.size > 0 && !judge.violation; round++) {
    // Long enough for any request to the provider to have arrived.
    world.troubledUntil = clock.now() + LEASE_MS;
    void world.person.makeRound();
    await runUntilQuiet();
  }
  for (const parcel of facts.sent) {
    const over = facts.isOver(parcel) && !facts.inCustody(parcel);
    judge.require(over, 'everything finishes or waits for a person', `a person could not get ${parcel.id} finished`);
  }
  const run = { scenario, mishaps: facts.mishaps, trace: [...trace], steps, neededPerson, violation: judge.violation };
  // A ledger call that was left waiting would time out by the real clock, in the middle of a later run.
  world.fleet.crashAll();
  await clock.instantly(ledger.query('select'));
  while (clock.nextAt <= clock.now()) await clock.step();
  return run;
}

function describe({ table, gone, row }: Change): string {
  const shown = Object.entries(row as object).flatMap(([column, value]) => {
    if (column === 'due_at') return value === null ? 'for a person' : 'due';
    return column === 'ordering_hash' ? [] : `${column}=${value}`;
  });
  return `   ${gone ? 'deleted from' : 'committed to'} ${table}: ${shown.join(' ')}`;
}
