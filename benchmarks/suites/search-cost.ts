import { postgresLedger } from 'quittance/postgres';
import type { ContenderName } from '../plan.ts';
import { ask } from '../trial/postgres.ts';
import { type Figures, runTrial } from '../trial/trial.ts';
import { addCopies, indexForSearch } from './large-ledger.ts';
import { type Bench, compare, flood, type Suite } from './suite.ts';

/** Enough for several segments, whose cost the server's clock ticks can then measure. */
const COPIES = 200_000;

const DROP_INDEXES = `
  drop index quittance.calls_by_provider_key, quittance.calls_by_effect_id, quittance.calls_by_pending_id,
             quittance.further_deliveries_by_message, quittance.custody_by_message_id`;

/**
 * What search costs workers. They index an operation a minute after it came, when a trial is long over. So that work is
 * measured afterwards, and added to each message's time as if none of it ran beside the rest.
 */
export const searchCost: Suite = async (bench) => {
  // The trial of `writes` enters none of the indexes, so a second one would only add noise.
  let writes: Measured | undefined;
  const ofWrites = await compare(bench, {
    'writes without search': async () => {
      writes = await measure(bench, 'writes');
      return writes.trial;
    },
    'writes with search': async () => (writes ?? (await measure(bench, 'writes'))).withIndexing,
  });
  const ofExternal = await compare(bench, {
    'external without search': () => withoutIndexes(bench, 'external'),
    'external with search': async () => (await measure(bench, 'external')).withIndexing,
  });
  return { rows: [...ofWrites, ...ofExternal], notes: ['Each ratio is to the same handler without search.'] };
};

interface Measured {
  readonly trial: Figures;
  readonly withIndexing: Figures;
}

function withoutIndexes(bench: Bench, contender: ContenderName): Promise<Figures> {
  return bench.postgres.withDatabase(async (databaseUrl) => {
    const ledger = postgresLedger({ connectionString: databaseUrl });
    await ledger.migrate().finally(ledger.close);
    await ask(databaseUrl, DROP_INDEXES);
    return runTrial(bench, { contender, load: flood(bench), databaseUrl });
  });
}

function measure(bench: Bench, contender: ContenderName): Promise<Measured> {
  return bench.postgres.withDatabase(async (databaseUrl) => {
    const figures = await runTrial(bench, { contender, load: flood(bench), databaseUrl });
    await addCopies(databaseUrl, COPIES);
    // Workers have read these rows once by then, for the list of unfinished ones.
    await ask(databaseUrl, 'vacuum analyze');
    const before = await bench.postgres.usage();
    const indexed = await indexForSearch(databaseUrl);
    const after = await bench.postgres.usage();
    const cpuUs = (1000 * (after.cpuMs - before.cpuMs)) / indexed;
    bench.say(`indexing took Postgres ${cpuUs.toFixed(1)} µs for each operation`);
    const withIndexing = {
      ...figures,
      perSecond: 1e6 / (1e6 / figures.perSecond + cpuUs),
      postgresCpuUs: figures.postgresCpuUs + cpuUs,
      walBytes: figures.walBytes + (after.walBytes - before.walBytes) / indexed,
    };
    return { trial: figures, withIndexing };
  });
}
