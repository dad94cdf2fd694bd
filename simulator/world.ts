import type { Ledger } from 'quittance';
import type { PgliteLedger } from 'quittance/pglite';
import { Chance } from '../packages/testing/src/simulation/chance.ts';
import { type Boundary, canStrike, type Fault } from '../packages/testing/src/simulation/faulty-process.ts';
import type { Connect } from './database.ts';
import { type EnvironmentFault, type FaultSchedule, isProcessFault, ROUTINE } from './faults.ts';
import { Fleet, type Process } from './fleet.ts';
import { type Library, THIS_VERSION } from './library.ts';
import { Person } from './person.ts';
import { unlessRefused } from './person-parts.ts';
import { Provider } from './provider.ts';
import { nameOf, type Release } from './releases.ts';
import type { Message, PlannedEvent } from './scenario.ts';
import { withShortcuts } from './shortcuts.ts';
import { LEASE_MS, RETENTION_MS } from './timing.ts';
import { type BrokerParts, QUEUE, WatchedBroker } from './watched-broker.ts';
import { workerOptionsOf } from './worker-options.ts';

/**
 * What is left when Postgres's clock steps forward, and a rival takes over and dies. The owner has had no sign of it,
 * so only the fence can stop its commit.
 */
const SILENT_TAKEOVER = `
  update quittance.operations set fence = fence + 1, owner = md5(owner::text)::uuid, lease_expires_at = clock_timestamp()
   where state = 'reserved'`;

const OUTSIDE_THE_LEDGER = /^(source|publisher|provider)\./;

export interface WorldParts extends BrokerParts {
  readonly connect: Connect;
  readonly lastVersion: Library | undefined;
  readonly schedule: FaultSchedule;
  note(line: string): void;
}

/** A scenario in motion: its broker, provider, workers and operator, and the events and faults that reach them. */
export class World {
  readonly broker: WatchedBroker;
  readonly person: Person;
  readonly fleet: Fleet;
  /** When a process last made a call that it would not make when idle. */
  busyAt = 0;
  /** Until when something that a fault or an event set off may still happen. */
  troubledUntil = 0;
  readonly #parts: WorldParts;
  readonly #ledger: PgliteLedger;
  readonly #provider: Provider;
  readonly #events: PlannedEvent[];
  /** By process, the next boundary of its first heartbeat since a restore. */
  readonly #awaitedHeartbeats = new Map<string, Boundary['side']>();
  #callsSinceEvent = 0;
  #ledgerDownUntil = 0;

  constructor(parts: WorldParts) {
    const { clock, connect, facts, observer, note } = parts;
    const { seed, messages, workers, releases, events } = facts.scenario;
    const ledger = connect();
    const provider = new Provider(clock, new Chance(`provider:${seed}`), (charge) => observer.charged(charge));
    this.#parts = parts;
    this.#ledger = ledger;
    this.#provider = provider;
    this.#events = [...events];
    this.broker = new WatchedBroker(parts);
    for (const message of messages) clock.after(message.atMs, () => this.#send(message));
    this.fleet = new Fleet({
      clock,
      size: workers,
      release: releases[0],
      spawn: this.#spawn.bind(this),
    });
    const chance = new Chance(`person:${seed}`);
    this.person = new Person({ ledger, clock, chance, facts, provider, fleet: this.fleet, note });
  }

  /** Whether a worker has yet to look at the ledger since it was restored. */
  get awaitsHeartbeat(): boolean {
    return this.fleet.names.some((name) => this.#awaitedHeartbeats.has(name));
  }

  /** Sets off the next planned event, and says whether there was one. */
  startNextEvent(): boolean {
    const event = this.#events.shift();
    if (!event) return false;
    this.#callsSinceEvent = 0;
    this.#troubleFor(event.kind === 'restore' ? 2 * LEASE_MS : 0);
    this.#parts.clock.soon(() => void this.#carryOut(event));
    return true;
  }

  #send(message: Message): void {
    if (this.#events[0]?.afterCalls === 'next-message') this.startNextEvent();
    this.broker.send(message);
  }

  async #carryOut(event: PlannedEvent): Promise<void> {
    const { facts, note } = this.#parts;
    switch (event.kind) {
      case 'deploy':
        note(`RELEASE ${event.release} IS DEPLOYED`);
        return this.fleet.deploy(facts.scenario.releases[event.release] as Release, event);
      case 'careless-action':
        return this.person.actCarelessly();
      case 'back-up':
        return void (await this.#ledger.query('select back_up()'));
      case 'restore':
        if (event.kills) this.fleet.crashAll();
        await this.#ledger.query(`select restore(${event.from === 'dump'})`);
        for (const name of this.fleet.names) this.#awaitedHeartbeats.set(name, 'before');
        this.person.endPauses();
    }
  }

  async #complete(...[call, answer]: Parameters<Ledger['complete']>): Promise<void> {
    this.#parts.note(`a completion says that ${nameOf(call)} is ${answer.outcome}`);
    this.#troubleFor(LEASE_MS);
    await unlessRefused(this.#ledger.complete(call, answer));
  }

  #troubleFor(ms: number): void {
    this.troubledUntil = Math.max(this.troubledUntil, this.#parts.clock.now() + ms);
  }

  #spawn(name: string, release: Release): Process {
    const { clock, facts, connect, lastVersion, note } = this.#parts;
    const library = release.lastVersion ? lastVersion : THIS_VERSION;
    if (!library) throw new Error('An upgrade needs a ledger that the last version set up.');
    facts.deployed.add(release);
    note(`${name} starts release ${facts.scenario.releases.indexOf(release)}`);
    const network = new Chance(`network:${facts.scenario.seed}:${name}`);
    const latencyMs = (): number => network.between(0, 3);
    const host = new library.FaultyProcess({ clock, latencyMs, faultAt: this.#reach.bind(this, name) });
    const own = { process: name, host, core: library.core, ledger: withShortcuts(connect(library), facts) };
    const outside = { broker: this.broker, provider: this.#provider, complete: this.#complete.bind(this) };
    const options = workerOptionsOf(release, { ...this.#parts, ...own, ...outside });
    return { name, release, host, worker: library.workerIn(host, options) };
  }

  #reach(process: string, boundary: Boundary): Fault | undefined {
    const { clock, facts, schedule, note } = this.#parts;
    const { call, side } = boundary;
    const routine = ROUTINE.includes(call);
    if (!routine) this.busyAt = clock.now();
    if (!routine && side === 'after') {
      note(`${process} ${call}`);
      const due = this.#events[0]?.afterCalls ?? 0;
      if (due !== 'next-message' && this.#callsSinceEvent++ >= due) this.startNextEvent();
    }
    // A backup can also be older than every operation, so that a restore gives even the first one's id to another.
    const [next] = this.#events;
    if (call === 'source.receive' && next?.kind === 'back-up' && next.afterCalls === 0) this.startNextEvent();
    if (call === 'operating.report' && this.#awaitedHeartbeats.has(process)) {
      if (side === 'before') this.#awaitedHeartbeats.set(process, 'after');
      else if (this.#awaitedHeartbeats.get(process) === 'after') this.#awaitedHeartbeats.delete(process);
    }
    const cutOff = clock.now() < this.#ledgerDownUntil && !OUTSIDE_THE_LEDGER.test(call);
    if (cutOff && canStrike('lose', boundary)) return { kind: 'lose' };

    const what = schedule(process, boundary);
    if (!what) return undefined;
    const ms = 'ms' in what ? what.ms : 0;
    facts.faults.push({ process, boundary, what });
    this.#troubleFor(ms);
    note(`${process} ${side} ${call}: ${what.kind.toUpperCase()}${ms ? ` for ${ms} ms` : ''}`);
    if (!isProcessFault(what)) return void this.#inject(process, what);
    if (call.startsWith('source.') && (what.kind === 'lose' || what.kind === 'straggle')) this.#cutConnections(ms);
    return what;
  }

  /** Where deliveries last as long as their connection, a call is lost only with it. */
  #cutConnections(afterMs: number): void {
    const { clock, facts } = this.#parts;
    if ((facts.scenario.broker.lease?.kind ?? 'message') === 'message') return;
    clock.after(afterMs + LEASE_MS, () => this.broker.faults.expireLeases(QUEUE));
  }

  #inject(process: string, fault: EnvironmentFault): unknown {
    const { clock } = this.#parts;
    const { faults } = this.broker;
    switch (fault.kind) {
      case 'stop':
        return clock.soon(() => this.fleet.stop(process));
      case 'expire-leases':
        return clock.soon(() => faults.expireLeases(QUEUE));
      case 'silent-takeover':
        return this.#ledger.query(SILENT_TAKEOVER);
      case 'forget-ack':
        return faults.redeliverAfterAck(QUEUE);
      case 'person-acts':
        return this.person.makeRound({ mayDeploy: false });
      case 'careless-action':
        return this.person.actCarelessly();
      case 'prune-later':
        return clock.soon(() => {
          clock.leap(2 * RETENTION_MS);
          void this.#ledger.prune();
        });
      case 'broker-outage':
        return clock.soon(() => clock.after(fault.ms, faults.outage()));
      case 'ledger-outage':
        this.#ledgerDownUntil = clock.now() + fault.ms;
        return undefined;
    }
  }
}
