import { Chance } from '../packages/testing/src/simulation/chance.ts';
import { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Ledgers } from './database.ts';
import { Facts } from './facts.ts';
import { fixedSchedule, type InjectedFault, randomSchedule } from './faults.ts';
import { Judge } from './judge.ts';
import { Observer } from './observer.ts';
import { OpenItems } from './open-items.ts';
import { describe } from './rows.ts';
import type { Scenario } from './scenario.ts';
import { LEASE_MS } from './timing.ts';
import { Verdict, type Violation } from './verdict.ts';
import { Visibility } from './visibility.ts';
import { World } from './world.ts';

/** How long the workers get to finish, once the last message is sent and the last fault is over. */
const PATIENCE_MS = 90_000;
/** Catches a loop that lets no time pass. */
const MOST_STEPS = 50_000;
const MOST_ROUNDS = 20;
/** Below the time for which a worker's heartbeat counts. */
const LONGEST_LEAP_MS = 12_000;
const FINISHES = 'everything finishes or waits for a person';

export interface Run {
  readonly scenario: Scenario;
  readonly faults: readonly InjectedFault[];
  readonly trace: readonly string[];
  readonly steps: number;
  /** Whether the workers left something to a person. */
  readonly neededPerson: boolean;
  readonly violation: Violation | undefined;
}

/** Runs a scenario to its end or its first broken promise, with the given faults or else those of its seed. */
export async function simulate(ledgers: Ledgers, scenario: Scenario, faults?: readonly InjectedFault[]): Promise<Run> {
  const clock = new VirtualClock(String(scenario.seed));
  const facts = new Facts(scenario);
  const verdict = new Verdict();
  const judge = new Judge(facts, verdict);
  const observer = new Observer(clock, facts, judge);
  const trace: string[] = [];
  const note = (line: string): void => void trace.push(`${String(clock.now()).padStart(6)} ms  ${line}`);
  const connect = await ledgers.empty(clock, (announcement) => {
    note(describe(announcement));
    observer.announced(announcement);
  });
  const ledger = connect();
  const { rows } = await clock.instantly(ledger.query<{ now: Date }>('select now()'));
  const epochMs = Number(rows[0]?.now);
  const { lastVersion } = ledgers;
  const mostFaults = scenario.events.length > 0 ? 4 : 7;
  const schedule = faults ? fixedSchedule(faults) : randomSchedule(new Chance(`faults:${scenario.seed}`), mostFaults);
  const world = new World({ clock, connect, lastVersion, epochMs, facts, judge, observer, schedule, note });
  const visibility = new Visibility(clock, ledger, verdict);
  const openItems = (): OpenItems => new OpenItems(facts, world.fleet.releases);
  let steps = 0;
  let leaptTo = 0;

  /** What must still happen with no help from a person. */
  function unfinished(): string | undefined {
    if (world.broker.takeStock() > 0) return 'the broker still has messages';
    if (facts.sent.length < scenario.messages.length) return 'messages are still to be sent';
    if (world.person.busy > 0) return "a person's call got no answer";
    if (!world.fleet.steady || world.awaitsHeartbeat || clock.now() <= world.troubledUntil + 20)
      return 'a fault is not over';
    return openItems().owed();
  }

  /** Polls cost more than all else. While nothing is held or on its way, they come at growing intervals. */
  function skipIdleTime(until: number | undefined): void {
    const idleMs = clock.now() - world.busyAt;
    if (idleMs <= 2 * LEASE_MS || clock.nextAt - clock.now() <= 20 || clock.now() < leaptTo + 20) return;
    // Retention is short here, and a prune must not come before the heartbeat that would miss what it removes.
    const longestMs = world.awaitsHeartbeat ? 1_000 : LONGEST_LEAP_MS;
    clock.leap(until === undefined ? Math.min(3 * idleMs, longestMs) : Math.max(0, until - clock.now()));
    leaptTo = clock.now();
  }

  async function runUntilQuiet(): Promise<void> {
    let since = Math.max(clock.now(), scenario.messages.at(-1)?.atMs ?? 0);
    for (let left = unfinished(); (left || visibility.nextAt !== undefined) && !verdict.violation; steps++) {
      if (!left) since = clock.now();
      const inTime = clock.now() < Math.max(since, world.troubledUntil) + PATIENCE_MS && steps < MOST_STEPS;
      verdict.require(inTime, FINISHES, left ?? 'the ledger gave no answer');
      skipIdleTime(left ? undefined : visibility.nextAt);
      if (!left) since = clock.now();
      await clock.step();
      left = unfinished();
      judge.afterStep();
      visibility.afterStep(openItems().unheld(), clock.now() >= leaptTo + 20);
    }
  }

  async function needsPerson(): Promise<boolean> {
    if (openItems().unheld().size > 0) return true;
    return facts.rewind !== undefined && (await clock.instantly(ledger.incidents())).length > 0;
  }

  do await runUntilQuiet();
  while (!verdict.violation && world.startNextEvent());
  const survivors = world.fleet.names;
  const neededPerson = openItems().unheld().size > 0;
  for (let round = 0; round < MOST_ROUNDS && !verdict.violation && (await needsPerson()); round++) {
    // Long enough for the deadline of any call to have passed.
    world.troubledUntil = clock.now() + LEASE_MS;
    world.person.makeRound({ mayDeploy: true });
    visibility.forgetOperations(openItems().unheld());
    await runUntilQuiet();
  }
  for (const name of openItems().unheld().keys()) verdict.require(false, FINISHES, `a person could not settle ${name}`);
  for (const message of facts.sent) {
    const over = facts.isOver(message) && !facts.inCustody(message);
    verdict.require(over, FINISHES, `a person could not get ${message.id} finished`);
  }
  judge.checkLossReported(survivors);
  const run = { scenario, faults: facts.faults, trace: [...trace], steps, neededPerson, violation: verdict.violation };
  // A ledger call that was left waiting would time out by the real clock, in the middle of a later run.
  world.fleet.crashAll();
  await clock.instantly(ledger.query('select'));
  while (clock.nextAt <= clock.now()) await clock.step();
  return run;
}
