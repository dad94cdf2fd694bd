import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Vitals } from '../workers/protocol.ts';
import { inflict } from './faults.ts';
import { fewestSamples, type Growth, growthOf } from './growth.ts';
import { drain, inCustody, observe, takeovers, written } from './observe.ts';
import { Operator } from './operator.ts';
import type { Order } from './protocol.ts';
import type { Result, SoakOptions } from './result.ts';
import { buildRig, type Defer, orderedMode, type Rig } from './rig.ts';
import { type Fault, scheduleOf, veteran } from './schedule.ts';
import { Stream } from './stream.ts';
import { type Tally, tally } from './tally.ts';

const statusEveryMs = 30_000;
/** Longer than the pools keep an idle connection, and than the time between samples. */
const restMs = 20_000;
const explainedOrders = 10;

interface Surroundings {
  readonly logDirectory: string;
  say(line: string): void;
  /** Aborted from outside to interrupt the run, and from inside by whichever part fails first. */
  readonly abort: AbortController;
}

/** Runs one soak. However it settles, its workers and servers are gone by then. */
export async function soak(options: SoakOptions, surroundings: Surroundings): Promise<Result> {
  const undoing: Array<() => unknown> = [];
  try {
    return await run(options, surroundings, (undo) => undoing.unshift(undo));
  } finally {
    for (const undo of undoing) await undo();
  }
}

async function run(options: SoakOptions, { logDirectory, say, abort }: Surroundings, defer: Defer): Promise<Result> {
  const { seed, rate } = options;
  const leaseMs = options.lease * 1_000;
  const { signal } = abort;
  const { fixture, keepsMessages } = await orderedMode(options.broker);
  say(`Starting Postgres and ${fixture.server}. The first time, they may have to be downloaded.`);
  if (!keepsMessages) say(`${fixture.server} keeps nothing on disk, so it will be frozen and never restarted.`);
  const rig = await buildRig({ fixture, seed, leaseMs, logDirectory }, defer, signal);
  const supervisors = rig.hosts.map(({ supervisor }) => supervisor);
  const samples = supervisors[veteran]?.samples ?? [];

  const durationMs = options.minutes * 60_000;
  const expiryMs = Math.max(leaseMs, fixture.freezeMs);
  const schedule = scheduleOf({ seed, durationMs, leaseMs, expiryMs, brokerKeepsMessages: keepsMessages });
  const stream = new Stream(rig.queue, seed, rate);
  const faultsByKind: Result['faultsByKind'] = {};
  const onStrike = ({ kind, worker, forMs }: Fault): void => {
    faultsByKind[kind] = (faultsByKind[kind] ?? 0) + 1;
    const length = forMs > 0 ? ` for ${(forMs / 1_000).toFixed(1)}s` : '';
    say(`${kind}${worker === undefined ? '' : ` (worker ${worker})`}${length}`);
  };
  const status = setInterval(async () => {
    const vitals = samples.at(-1);
    const held =
      vitals && `${vitals.heapMb.toFixed(1)} MiB, ${vitals.timers} timers, ${vitals.connections} connections`;
    const counts = await Promise.all([written(rig), inCustody(rig)]).then(
      ([rows, kept]) => `${rows} written, ${kept} in custody`,
      () => 'Postgres is away',
    );
    say(`${stream.orders.length} orders sent, ${counts}; worker ${veteran}: ${held}`);
  }, statusEveryMs);
  defer(() => clearInterval(status));

  say(`Soaking ${fixture.name}: ${options.minutes} min, ${rate} orders/s, ${schedule.length} faults, seed ${seed}.`);
  const began = performance.now();
  const operator = new Operator(rig, (id) => stream.orderOf(id), signal);
  const attending = operator.attend().catch((error: unknown) => abort.abort(error));
  const flowing = stream.flow(durationMs, signal).catch((error: unknown) => abort.abort(error));
  await inflict(schedule, rig, operator, onStrike, abort);
  await unlessAborted(flowing, signal);
  const underLoad = [...samples];

  say('The faults are over. Waiting for the workers to finish.');
  await drain(rig, signal);
  const tookMs = performance.now() - began;
  operator.dismiss();
  await attending;
  const growth = await judgeAtRest(underLoad, samples, signal);
  await Promise.all(supervisors.map((supervisor) => supervisor.stop()));
  const findings = tally(stream.orders, await observe(rig));
  const ledgerIncidents = await rig.ledger.incidents();
  await writeFile(join(logDirectory, 'vitals.json'), JSON.stringify(samples));
  await writeFile(join(logDirectory, 'findings.json'), JSON.stringify(await explain(findings, stream.orders, rig)));
  signal.throwIfAborted();

  return {
    ...options,
    server: fixture.name,
    brokerRestarts: keepsMessages,
    orders: stream.orders.length,
    messages: stream.messages,
    messagesPerSecond: Math.round((stream.messages / tookMs) * 10_000) / 10,
    drainSeconds: Math.max(0, Math.round((tookMs - durationMs) / 1_000)),
    faults: Object.values(faultsByKind).reduce((sum, count) => sum + count, 0),
    lost: findings.lost.length,
    doubled: findings.doubled.length,
    outOfOrder: findings.outOfOrder.length,
    unheld: findings.unheld.length,
    unsettled: findings.unsettled,
    incidents: [
      ...supervisors.flatMap(({ incidents }, index) => incidents.map((what) => `worker ${index}: ${what}`)),
      ...ledgerIncidents.map(({ cause, operation, reason }) => `${operation?.key ?? 'ledger'}: ${cause}. ${reason}`),
    ],
    growth,
    takeovers: await takeovers(rig),
    lookups: rig.provider.lookups,
    suppressed: rig.provider.suppressed,
    actions: operator.actions,
    faultsByKind,
  };
}

async function judgeAtRest(underLoad: Vitals[], live: readonly Vitals[], signal: AbortSignal): Promise<Growth | null> {
  if (underLoad.length < fewestSamples) return null;
  await sleep(restMs, undefined, { signal });
  const atRest = live.at(-1);
  return atRest ? growthOf(underLoad, atRest) : null;
}

/** A send to a broker that is frozen or down can take minutes to give up. */
async function unlessAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await Promise.race([work, once(signal, 'abort')]);
  signal.throwIfAborted();
}

/** The ledger goes with the servers, so its evidence is saved for each faulty order and the next of its customer. */
async function explain(findings: Tally, sent: readonly Order[], { ledger, database }: Rig): Promise<object> {
  const { doubled, outOfOrder, unheld, lost } = findings;
  const custody = await ledger.custody({ limit: 1_000 });
  const held = custody.flatMap(({ operation }) => operation?.key ?? []);
  const keys = [doubled, outOfOrder, unheld, held, lost].flatMap((ids) =>
    ids.slice(0, explainedOrders).flatMap((id) => {
      const place = sent.findIndex((order) => order.id === id);
      return [id, sent.slice(place + 1).find(({ customer }) => customer === sent[place]?.customer)?.id];
    }),
  );
  const operations = await database.query<{ workflow: string; key: string; tenant: string }>(
    'select workflow, key, tenant from quittance.operations where key = any($1) order by id',
    [keys],
  );
  const evidence = [];
  for (const { tenant, ...named } of operations) {
    evidence.push(await ledger.inspect({ ...named, tenant: tenant || undefined }));
  }
  const explained = new Set(keys);
  return { ...findings, orders: sent.filter(({ id }) => explained.has(id)), custody, evidence };
}
