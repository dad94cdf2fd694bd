import pg from 'pg';
import type { ContenderName } from '../plan.ts';
import { atDistance } from '../trial/distance.ts';
import { type Figures, runTrial } from '../trial/trial.ts';
import { compare, entriesOf, flood, freshTrial, type Suite } from './suite.ts';

const FORMS = ['runDefault', 'writes', 'runBatch'] as const;
const ADDED_MS = 2;

const CORE = ['inbox', ...FORMS, 'run', 'external', 'intent row', 'unprotected', 'hand-batched'] as const;

export const core: Suite = async (bench) => ({
  rows: await compare(
    bench,
    entriesOf(CORE, (contender) => freshTrial(bench, { contender, load: flood(bench) })),
  ),
});

export const libraries: Suite = async (bench) => {
  const names = ['runDefault', 'pg-transactional-outbox', 'DBOS'] as const;
  return {
    rows: await compare(
      bench,
      entriesOf(names, (contender) => freshTrial(bench, { contender, load: flood(bench) })),
    ),
  };
};

/** The peer's poll reads its whole backlog, so it is given a short one. */
export const relay: Suite = async (bench) => ({
  rows: await compare(bench, {
    'polling relay': () =>
      freshTrial(bench, { contender: 'polling relay', load: { kind: 'backlog', messages: 4_000 } }),
    relay: () => freshTrial(bench, { contender: 'relay', load: { kind: 'backlog', messages: 30_000 } }),
  }),
});

/** The ratio is of the median latencies, so lower is better. */
export const latency: Suite = async (bench) => {
  const load = { kind: 'one-by-one', ...bench.span } as const;
  return {
    rows: await compare(
      bench,
      entriesOf(['inbox', ...FORMS], (contender) => freshTrial(bench, { contender, load })),
      { by: 'p50Ms' },
    ),
  };
};

export const distance: Suite = (bench) =>
  atDistance(bench.postgres.address, ADDED_MS, async (port) => {
    const far = (url: string): string => Object.assign(new URL(url), { port }).href;
    const measure = (contender: ContenderName): Promise<Figures> =>
      bench.postgres.withDatabase((url) => runTrial(bench, { contender, load: flood(bench), databaseUrl: far(url) }));
    const { url } = bench.postgres.address;
    const addedMs = (await roundTripMs(far(url))) - (await roundTripMs(url));
    return {
      rows: await compare(bench, entriesOf(['inbox', ...FORMS], measure)),
      notes: [`The proxy added ${addedMs.toFixed(1)} ms to a round trip.`],
    };
  });

/** Eight processes take longer to warm up than one. In the last row, every order comes to every worker. */
export const workers: Suite = async (bench) => {
  const load = { kind: 'flood', warmMs: 4 * bench.span.warmMs, ms: bench.span.ms } as const;
  return {
    rows: await compare(bench, {
      '1 worker': () => freshTrial(bench, { contender: 'writes', load: flood(bench) }),
      '8 workers': () => freshTrial(bench, { contender: 'writes', load, workers: 8 }),
      '8 workers, each given every order': () =>
        freshTrial(bench, { contender: 'writes', load, workers: 8, duplicates: true }),
    }),
  };
};

async function roundTripMs(url: string): Promise<number> {
  const trips = 200;
  const client = new pg.Client(url);
  await client.connect();
  const startedAt = performance.now();
  for (let trip = 0; trip < trips; trip++) await client.query('select');
  const ms = (performance.now() - startedAt) / trips;
  await client.end();
  return ms;
}
