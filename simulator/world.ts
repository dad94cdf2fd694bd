import type { Logger, WorkerOptions } from 'quittance';
import type { PgliteLedger } from 'quittance/pglite';
import { Chance } from '../packages/testing/src/simulation/chance.ts';
import {
  type Boundary,
  canStrike,
  type Fault,
  type FaultyProcess,
  type Surroundings,
} from '../packages/testing/src/simulation/faulty-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Facts } from './facts.ts';
import { Fleet } from './fleet.ts';
import { handlerOf } from './handlers.ts';
import type { Judge } from './judge.ts';
import { type Fate, isFault, ROUTINE, type Upheaval } from './mishaps.ts';
import { Person } from './person.ts';
import { Provider } from './provider.ts';
import type { Order } from './scenario.ts';
import { LEASE_MS, RETENTION_MS } from './timing.ts';
import { QUEUE, WatchedBroker } from './watched-broker.ts';

/**
 * What is left when Postgres's clock steps forward, and a rival takes over and dies. The owner has had no sign of it,
 * so only the fence can stop its commit.
 */
const USURP = `
  update quittance.operations set fence = fence + 1, owner = md5(owner::text)::uuid, lease_expires_at = clock_timestamp()
   where state = 'reserved'`;

const OUTSIDE_THE_LEDGER = /^(source|publisher|provider)\./;

function ignore(): void {}

export interface WorldParts {
  readonly clock: VirtualClock;
  readonly ledger: PgliteLedger;
  /** The ledger's time when the clock was at 0. */
  readonly epochMs: number;
  readonly facts: Facts;
  readonly judge: Judge;
  readonly fate: Fate;
  note(line: string): void;
}

/** A scenario in motion: its broker, provider, workers and operator, and the mishaps that befall them. */
export class World {
  readonly broker: WatchedBroker;
  readonly person: Person;
  readonly fleet: Fleet;
  /** When a process last made a call that it would not make when idle. */
  busyAt = 0;
  /** Until when something that a mishap set off may still happen. */
  troubledUntil = 0;
  readonly #parts: WorldParts;
  readonly #provider: Provider;
  #ledgerDownUntil = 0;

  constructor(parts: WorldParts) {
    const { clock, ledger, facts, judge, note } = parts;
    const { parcels, workers } = facts.scenario;
    this.#parts = parts;
    this.#provider = new Provider(clock, (name) => judge.charged(name));
    this.broker = new WatchedBroker(clock, facts, judge);
    this.person = new Person(ledger, facts, this.#provider, note);
    for (const parcel of parcels) clock.after(parcel.atMs, () => this.broker.send(parcel));
    this.fleet = new Fleet(workers, { options: this.#options.bind(this), surroundings: this.#surroundings.bind(this) });
  }

  #surroundings(process: string): Surroundings {
    const { clock, facts } = this.#parts;
    const network = new Chance(`network:${facts.scenario.seed}:${process}`);
    return { clock, latencyMs: (): number => network.between(0, 3), faultAt: this.#reach.bind(this, process) };
  }

  #reach(process: string, boundary: Boundary): Fault | undefined {
    const { clock, facts, fate, note } = this.#parts;
    const { call, side } = boundary;
    const routine = ROUTINE.includes(call);
    if (!routine) this.busyAt = clock.now();
    if (!routine && side === 'after') note(`${process} ${call}`);
    const cutOff = clock.now() < this.#ledgerDownUntil && !OUTSIDE_THE_LEDGER.test(call);
    if (cutOff && canStrike('lose', boundary)) return { kind: 'lose' };

    const what = fate(process, boundary);
    if (!what) return undefined;
    const ms = 'ms' in what ? what.ms : 0;
    facts.mishaps.push({ process, boundary, what });
    this.troubledUntil = Math.max(this.troubledUntil, clock.now() + ms);
    note(`${process} ${side} ${call}: ${what.kind.toUpperCase()}${ms ? ` for ${ms} ms` : ''}`);
    if (!isFault(what)) return void this.#upset(process, what);
    if (call.startsWith('source.') && (what.kind === 'lose' || what.kind === 'straggle')) this.#cutConnections(ms);
    return what;
  }

  /** Where deliveries last as long as their connection, a call is lost only with it. */
  #cutConnections(afterMs: number): void {
    const { clock, facts } = this.#parts;
    if ((facts.scenario.broker.lease?.kind ?? 'message') === 'message') return;
    clock.after(afterMs + LEASE_MS, () => this.broker.faults.expireLeases(QUEUE));
  }

  #upset(process: string, upheaval: Upheaval): unknown {
    const { clock, ledger } = this.#parts;
    const { faults } = this.broker;
    switch (upheaval.kind) {
      case 'stop':
        return clock.soon(() => this.fleet.stop(process));
      case 'expire-leases':
        return clock.soon(() => faults.expireLeases(QUEUE));
      case 'usurp':
        return ledger.query(USURP);
      case 'forget-ack':
        return faults.redeliverAfterAck(QUEUE);
      case 'person-acts':
        return this.person.makeRound();
      case 'prune-later':
        return clock.soon(() => {
          clock.leap(2 * RETENTION_MS);
          void ledger.prune();
        });
      case 'broker-outage':
        return clock.soon(() => clock.after(upheaval.ms, faults.outage()));
      case 'ledger-outage':
        this.#ledgerDownUntil = clock.now() + upheaval.ms;
        return undefined;
    }
  }

  #options(name: string, host: FaultyProcess): WorkerOptions {
    const { clock, ledger, epochMs, facts, note } = this.#parts;
    const { shapes, consumer, deadLetter, watermark, parcels } = facts.scenario;
    const firstSent = ({ id }: Order): number => epochMs + (parcels.find(({ order }) => order?.id === id)?.atMs ?? 0);
    const setting = { host, clock, provider: this.#provider, occurredAt: watermark ? firstSent : undefined };
    const log: Logger['warn'] = (fields, message) => note(`${name} logs: ${message}. ${fields.reason ?? ''}`);
    const publishes = shapes.some((shape) => ['outbox', 'publication', 'writes'].includes(shape));
    return {
      ledger,
      consumers: [
        {
          ...consumer,
          source: this.broker.source(),
          handler: shapes.map((shape) => handlerOf(shape, setting)),
          deadLetter:
            deadLetter === 'publisher' ? { publisher: this.broker.deadLetters(), destination: 'dead' } : deadLetter,
        },
      ],
      destinations: publishes ? { receipts: this.broker.receipts() } : {},
      shutdownGrace: LEASE_MS,
      logger: { debug: ignore, info: ignore, warn: log, error: log },
      '~runtime': clock,
    };
  }
}
