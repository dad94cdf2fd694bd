import { ask } from '../trial/postgres.ts';
import { type Figures, runTrial } from '../trial/trial.ts';
import { fill } from './large-ledger.ts';
import { compare, flood, freshTrial, type Suite } from './suite.ts';

const OPERATIONS = 5_000_000;
/** More than a worker can prune in one trial. */
const EXPIRING = 400_000;

export const growth: Suite = (bench) =>
  bench.postgres.withDatabase(async (databaseUrl) => {
    const onLarge = (): Promise<Figures> => runTrial(bench, { contender: 'writes', load: flood(bench), databaseUrl });
    await onLarge();
    const notes = [
      `An operation with one delivery takes ${await bytesPerOperation(databaseUrl)} bytes, with its indexes.`,
    ];
    bench.say(`filling a ledger with ${OPERATIONS} operations`);
    await fill(databaseUrl, OPERATIONS);

    const pruned: number[] = [];
    const rows = await compare(bench, {
      'empty ledger': () => freshTrial(bench, { contender: 'writes', load: flood(bench) }),
      '5 million, none expired': onLarge,
      '5 million, pruning flat out': async (): Promise<Figures> => {
        const before = await tombstones(databaseUrl);
        await retain(
          databaseUrl,
          `now() - interval '1 hour'`,
          `id in (select id from quittance.operations order by id limit ${EXPIRING})`,
        );
        const figures = await onLarge();
        await retain(databaseUrl, `now() + interval '1 day'`, 'retained_until < now()');
        pruned.push((await tombstones(databaseUrl)) - before);
        return figures;
      },
    });
    return { rows, notes: [...notes, `The rounds with pruning removed ${pruned.join(', ')} operations.`] };
  });

async function bytesPerOperation(url: string): Promise<number> {
  const [row] = await ask<{ bytes: string }>(
    url,
    `select pg_total_relation_size('quittance.operations') / count(*) as bytes from quittance.operations`,
  );
  return Number(row?.bytes);
}

async function retain(url: string, until: string, condition: string): Promise<void> {
  await ask(url, `update quittance.operations set retained_until = ${until} where ${condition}`);
}

async function tombstones(url: string): Promise<number> {
  return Number((await ask<{ count: string }>(url, 'select count(*) from quittance.tombstones'))[0]?.count);
}
