import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Ledger } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import type { BrokerFixture, Queue } from '../brokers/fixture.ts';
import { fixturesOf } from '../brokers/index.ts';
import type { Spec } from '../brokers/spec.ts';
import { FaultProxy } from '../faults/fault-proxy.ts';
import { freePort } from '../servers/free-port.ts';
import { type Address, type Database, freshDatabase, type Instance } from '../servers/index.ts';
import { temporaryFleet } from '../servers/temporary-fleet.ts';
import { bundleInto } from '../workers/bundle.ts';
import { Provider } from './provider.ts';
import { veteran, workerCount } from './schedule.ts';
import { Supervisor } from './supervisor.ts';

/** One worker, with a network of its own to each server. */
export interface Host {
  readonly supervisor: Supervisor;
  readonly toBroker: FaultProxy;
  readonly toPostgres: FaultProxy;
}

/** All that a soak runs on. Only `hosts` go through proxies. */
export interface Rig {
  readonly postgres: Instance;
  readonly broker: Instance;
  readonly database: Database;
  readonly ledger: Ledger;
  readonly queue: Queue;
  readonly provider: Provider;
  readonly hosts: readonly Host[];
  readonly leaseMs: number;
}

/** Takes a step that undoes part of the rig. The steps must be run last to first, however the run ends. */
export type Defer = (undo: () => unknown) => void;

interface Plan {
  readonly fixture: BrokerFixture;
  readonly seed: number;
  readonly leaseMs: number;
  readonly logDirectory: string;
}

/** The adapter's first mode in which order holds across workers, since a soak checks it. */
export async function orderedMode(adapter: string): Promise<{ fixture: BrokerFixture; keepsMessages: boolean }> {
  const fixtures = await fixturesOf(adapter);
  const fixture = fixtures.find(({ orderedAcrossWorkers }) => orderedAcrossWorkers);
  if (!fixture) throw new Error(`No local server for ${adapter} keeps a key in order across workers.`);
  const sameServer = fixtures.filter(({ server }) => server === fixture.server);
  return { fixture, keepsMessages: sameServer.some(({ restart }) => restart === 'keeps-messages') };
}

/** Starts private servers, and resolves once every worker is consuming. */
export async function buildRig(plan: Plan, defer: Defer, signal: AbortSignal): Promise<Rig> {
  const { fixture, seed, leaseMs, logDirectory } = plan;
  const { fleet, remove } = temporaryFleet();
  defer(remove);
  const postgres = await fleet.private('postgres');
  signal.throwIfAborted();
  const broker = await fleet.private(fixture.server);
  signal.throwIfAborted();

  const queue = await fixture.createQueue(broker, 'orders');
  const database = await freshDatabase(postgres);
  // With no unique key, a repeated effect shows.
  await database.query(`
    create table effects (position serial, kind text not null, id text not null, fence integer not null);
    create table restocked (id text primary key)`);
  const ledger = postgresLedger({ connectionString: database.url });
  defer(() => ledger.close());
  await ledger.migrate();
  const provider = await Provider.start(seed);
  defer(() => provider.close());

  const program = await buildWorker(defer);
  const hosts: Host[] = [];
  for (let index = 0; index < workerCount; index++) {
    const toBroker = await proxyOf(broker, defer);
    const toPostgres = await proxyOf(database, defer);
    const settings = {
      databaseUrl: toPostgres.url,
      providerUrl: provider.url,
      source: withSession(queue.through(toBroker).source, leaseMs),
      leaseMs,
      // A message that waits costs renewals where it has a lease of its own. On Kafka it waits for all before it.
      buffered: fixture.abilities.lease === 'message' ? 500 : 2_000,
      releaseFile: join(logDirectory, `release-${index}.json`),
      watched: index === veteran,
    };
    const supervisor = new Supervisor(program, settings, join(logDirectory, `worker-${index}.log`));
    const close = (): Promise<void> => supervisor.close();
    defer(close);
    signal.addEventListener('abort', close);
    // A frozen worker cannot notice that this process has gone.
    process.once('exit', close);
    hosts.push({ supervisor, toBroker, toPostgres });
  }
  signal.throwIfAborted();
  await Promise.all(hosts.map(({ supervisor }) => supervisor.worker()));
  return { postgres, broker, database, ledger, queue, provider, hosts, leaseMs };
}

/** Once, so that no start of a worker has to compile it. */
async function buildWorker(defer: Defer): Promise<string> {
  const cache = join(import.meta.dirname, '../../node_modules/.cache');
  await mkdir(cache, { recursive: true });
  const directory = await mkdtemp(join(cache, 'soak-'));
  defer(() => rm(directory, { recursive: true }));
  return bundleInto(directory, join(import.meta.dirname, 'soak-worker.ts'));
}

/** Where membership of a group is the broker's lease, it must last as long as the handlers' own. */
function withSession(source: Spec, leaseMs: number): Spec {
  const { options } = source;
  return 'sessionTimeout' in options ? { ...source, options: { ...options, sessionTimeout: leaseMs } } : source;
}

async function proxyOf(target: Address, defer: Defer): Promise<FaultProxy> {
  const proxy = new FaultProxy(target, await freePort());
  await proxy.heal();
  defer(() => proxy.refuse());
  return proxy;
}
