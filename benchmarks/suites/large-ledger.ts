import { randomUUID } from 'node:crypto';
import { postgresLedger } from 'quittance/postgres';
import { ask } from '../trial/postgres.ts';

const LOADERS = 2;

/**
 * Adds copies of an operation that a worker really made, under other keys and ids, as if they had come over the last
 * hour. `changes` gives other columns SQL of their own, in which `n` counts the copies.
 */
export async function addCopies(url: string, copies: number, changes: Record<string, string> = {}): Promise<void> {
  const [{ last = '0' } = {}] = await ask<{ last: string }>(url, 'select max(id) as last from quittance.operations');
  const changed: Record<string, string> = {
    id: `${last} + n`,
    key: 'md5(n::text)',
    message_id: `'copy-' || n`,
    delivery_id: `lpad(n::text, 32, '0')::uuid`,
    effect_id: `(1000000000 + n / 200)::text`,
    created_at: `now() - interval '55 minutes' * (1 - n::float8 / ${copies})`,
    retained_until: `now() + interval '1 day' + n * interval '1 ms'`,
    ...changes,
  };
  const columns = await ask<{ name: string }>(
    url,
    `select column_name as name from information_schema.columns
      where table_schema = 'quittance' and table_name = 'operations' order by ordinal_position`,
  );
  const share = Math.ceil(copies / LOADERS);
  const load = (loader: number): string => `
    insert into quittance.operations overriding system value
    select ${columns.map(({ name }) => changed[name] ?? `model.${name}`).join(', ')}
      from (select * from quittance.operations where id = ${last}) model,
           (select generate_series(${loader * share + 1}, ${Math.min((loader + 1) * share, copies)}) as n) numbers`;
  await withoutIndexes(url, () => Promise.all(Array.from({ length: LOADERS }, (_, loader) => ask(url, load(loader)))));
  await ask(url, `select setval(pg_get_serial_sequence('quittance.operations', 'id'), ${last} + ${copies})`);
}

/** To build an index afterwards is several times quicker than to keep it up. */
async function withoutIndexes(url: string, work: () => Promise<unknown>): Promise<void> {
  const indexes = await ask<{ drop: string; create: string }>(
    url,
    `select coalesce('alter table quittance.operations drop constraint ' || conname, 'drop index ' || indexrelid::regclass) as drop,
            coalesce('alter table quittance.operations add ' || pg_get_constraintdef(c.oid), pg_get_indexdef(indexrelid)) as create
       from pg_index left join pg_constraint c on conindid = indexrelid where indrelid = 'quittance.operations'::regclass`,
  );
  for (const { drop } of indexes) await ask(url, drop);
  await work();
  for (const { create } of indexes) await ask(url, `set maintenance_work_mem = '512MB'; ${create}`);
}

/** Has a worker's heartbeats index every full segment for search, without the minute that they wait for new operations. */
export async function indexForSearch(url: string): Promise<number> {
  const ledger = postgresLedger({ connectionString: url });
  const { operating } = ledger['~store'];
  const worker = { id: randomUUID(), host: 'bench', pid: process.pid, consumers: [], relays: [] };
  await ask(url, 'update quittance.unfinished_cursor set added_to = (select max(id) from quittance.operations)');
  const indexedTo = async (): Promise<number> =>
    Number((await ask(url, 'select indexed_to from quittance.unfinished_cursor'))[0]?.indexed_to);
  let [before, now] = [-1, await indexedTo()];
  while (now > before) {
    await operating.report(worker, 1, false);
    [before, now] = [now, await indexedTo()];
  }
  await ledger.close();
  return now;
}

/** Makes a large ledger as workers would have left it. */
export async function fill(url: string, copies: number, changes: Record<string, string> = {}): Promise<void> {
  await addCopies(url, copies, changes);
  await indexForSearch(url);
  await ask(url, 'vacuum analyze');
  await ask(url, 'checkpoint');
}
