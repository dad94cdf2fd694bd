import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Spec } from '../../integration-tests/brokers/spec.ts';
import type { Fleet } from '../../integration-tests/servers/fleet.ts';
import type { ContenderName, Load, Reading } from '../plan.ts';
import { ask, type Postgres, type Usage } from './postgres.ts';
import { Subject } from './subject.ts';

/** What a run of the benchmark has to work with. */
export interface Rig {
  readonly fleet: Fleet;
  readonly postgres: Postgres;
  readonly profiles: string | undefined;
}

export interface Trial {
  readonly contender: ContenderName;
  readonly load: Load;
  readonly databaseUrl: string;
  readonly source?: Spec;
  readonly workers?: number;
  /** Whether all workers are given the same orders. */
  readonly duplicates?: boolean;
}

/** Costs are for each message. Memory and latency are those of the worst worker. */
export interface Figures {
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly workerCpuUs: number;
  readonly postgresCpuUs: number;
  readonly walBytes: number;
  readonly peakRssMb: number;
  readonly workerCorePercent: number;
}

/** SQL that counts the work that has been done. */
const EFFECTS: Partial<Record<ContenderName, string>> = {
  relay: `select count(*) from quittance.outbox where state = 'published'`,
  'polling relay': 'select count(*) from outbox where processed_at is not null',
};

/** Measures one contender once. Rejects if its rows are not exactly its messages, or if Postgres saw a deadlock. */
export async function runTrial({ postgres, profiles }: Rig, trial: Trial): Promise<Figures> {
  const { contender, load, databaseUrl, source, workers = 1, duplicates = false } = trial;
  const shared = randomUUID();
  const subjects = Array.from({ length: workers }, () => {
    return new Subject({ contender, load, databaseUrl, source, seed: duplicates ? shared : randomUUID() }, profiles);
  });
  const all = (kind: 'ready' | 'opened' | 'closed'): Promise<unknown> =>
    Promise.all(subjects.map((one) => one.says(kind)));
  const effects = EFFECTS[contender] ?? 'select count(*) from orders';
  try {
    await all('ready');
    const earlier = await count(databaseUrl, effects);
    for (const subject of subjects) subject.start();
    const before = await all('opened').then(() => postgres.usage());
    const after = await all('closed').then(() => postgres.usage());
    const readings = await Promise.all(subjects.map(async (subject) => (await subject.says('done')).reading));

    const totals = readings.map(({ total }) => total);
    const expected = load.kind === 'backlog' ? load.messages : duplicates ? Math.max(...totals) : sum(totals);
    await expectCount(databaseUrl, effects, earlier + expected, `${contender}'s rows`);
    await Promise.all(subjects.map((subject) => subject.end()));
    await expectNoDeadlock(databaseUrl);
    return figuresOf(readings, before, after);
  } finally {
    await Promise.all(subjects.map((subject) => subject.end()));
  }
}

export function expectNoDeadlock(url: string): Promise<void> {
  return expectCount(url, 'select sum(deadlocks) as count from pg_stat_database', 0, 'deadlocks');
}

async function count(url: string, query: string): Promise<number> {
  return Number((await ask<{ count: string }>(url, query))[0]?.count);
}

/** A relay marks its last entries a moment after it has sent them. */
async function expectCount(url: string, query: string, expected: number, what: string): Promise<void> {
  let found = await count(url, query);
  for (let tries = 0; found < expected && tries < 50; tries++) found = await sleep(100).then(() => count(url, query));
  if (found !== expected) throw new Error(`Expected ${expected} of ${what}, and found ${found}.`);
}

export function figuresOf(readings: readonly Reading[], before: Usage, after: Usage): Figures {
  const messages = sum(readings.map((reading) => reading.messages));
  const worst = (field: Exclude<keyof Reading, 'note'>): number =>
    Math.max(...readings.map((reading) => reading[field]));
  return {
    perSecond: sum(readings.map((reading) => (1000 * reading.messages) / reading.ms)),
    p50Ms: worst('p50Ms'),
    p99Ms: worst('p99Ms'),
    workerCpuUs: (1000 * sum(readings.map(({ cpuMs }) => cpuMs))) / messages,
    postgresCpuUs: (1000 * (after.cpuMs - before.cpuMs)) / messages,
    walBytes: (after.walBytes - before.walBytes) / messages,
    peakRssMb: worst('peakRssMb'),
    workerCorePercent: (100 * worst('cpuMs')) / worst('ms'),
  };
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
