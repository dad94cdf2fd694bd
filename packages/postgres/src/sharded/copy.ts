import type { Query } from '../database/ledger-db.ts';
import type { Shard } from './options.ts';
import { PLACEMENT_COLUMNS, type PlacementRow, writePlacements } from './placements.ts';

/** How many rows one statement reads or writes. */
export const PAGE = 5_000;

export interface Tombstone {
  readonly hash: string;
  readonly kind: string | null;
  readonly ended_list: boolean | null;
}

/** Reads a whole table by its unique `key`, a page at a time. `columns` are of its row `o`. */
export async function* pagesOf<Row>(
  { db }: Shard,
  table: string,
  key: { readonly name: string; readonly type: 'uuid' | 'bigint' },
  columns: string,
): AsyncGenerator<Row[]> {
  for (let after: string | undefined; ; ) {
    const query: Query<Row & { cursor: string }> = {
      text: `select o.${key.name}::text as cursor, ${columns} from ${db.schema.sql}.${table} o
             ${after === undefined ? '' : `where o.${key.name} > $1::${key.type}`} order by o.${key.name} limit ${PAGE}`,
      values: after === undefined ? [] : [after],
    };
    const [rows] = await db.transact([query]);
    if (rows.length > 0) yield rows;
    if (rows.length < PAGE) return;
    after = rows.at(-1)?.cursor;
  }
}

export function placementsOn(shard: Shard): AsyncGenerator<PlacementRow[]> {
  return pagesOf<PlacementRow>(shard, 'placements', { name: 'tenant', type: 'uuid' }, PLACEMENT_COLUMNS);
}

/** Each shard's row for one tenant, by its hash. */
export async function placementOn(shards: readonly Shard[], hashed: string): Promise<PlacementRow[]> {
  const read = (s: string): Query<PlacementRow> => ({
    text: `select ${PLACEMENT_COLUMNS} from ${s}.placements p where p.tenant = $1`,
    values: [hashed],
  });
  return (await Promise.all(shards.map(({ db }) => db.transact([read(db.schema.sql)])))).flat(2);
}

export async function writeEverywhere(shards: readonly Shard[], rows: readonly PlacementRow[]): Promise<void> {
  if (rows.length > 0) await Promise.all(shards.map(({ db }) => db.transact([writePlacements(db.schema.sql, rows)])));
}

/** A tombstone is a hash that does not show its tenant, so whoever needs some of a shard's must have them all. */
export async function copyTombstones(from: Shard, to: readonly Shard[]): Promise<void> {
  const pages = pagesOf<Tombstone>(from, 'tombstones', { name: 'hash', type: 'uuid' }, 'hash::text, kind, ended_list');
  for await (const rows of pages) await Promise.all(to.map((shard) => writeTombstones(shard, rows)));

  // They say under which former names to look for a tombstone.
  const renames = await readRows(from, 'renames');
  await writeRows(to, 'renames', renames, (s) => `select * from copied except select * from ${s}.renames`);
}

/** Gives each shard the rows of a small table that only others have. Of two with one key, it keeps its own. */
export async function shareRows(shards: readonly Shard[], table: string): Promise<void> {
  const rows = (await Promise.all(shards.map((shard) => readRows(shard, table)))).flat();
  await writeRows(shards, table, [...new Set(rows)].sort(), () => 'select * from copied on conflict do nothing');
}

/** Rows `l` of a table as JSON texts, which keep every digit. `clauses` follow its name. */
export async function readRows(
  { db }: Shard,
  table: string,
  clauses = '',
  limit?: { deadlineMs: number },
): Promise<string[]> {
  const query: Query<{ row: string }> = {
    text: `select to_json(l)::text as row from ${db.schema.sql}.${table} l ${clauses}`,
  };
  return (await db.transact([query], limit))[0].map(({ row }) => row);
}

/** `insertion` follows `insert into <table>`, and has the rows as `copied`. */
export async function writeRows(
  shards: readonly Shard[],
  table: string,
  rows: readonly string[],
  insertion: (s: string) => string,
): Promise<void> {
  const write = (s: string): Query => ({
    text: `with copied as (select * from json_populate_recordset(null::${s}.${table}, $1::text::json))
           insert into ${s}.${table} ${insertion(s)}`,
    values: [`[${rows.join()}]`],
  });
  if (rows.length > 0) await Promise.all(shards.map(({ db }) => db.transact([write(db.schema.sql)])));
}

export async function writeTombstones({ db }: Shard, rows: readonly Tombstone[]): Promise<void> {
  if (rows.length === 0) return;
  const text = `
    insert into ${db.schema.sql}.tombstones as kept (hash, kind, ended_list)
    select * from unnest($1::uuid[], $2::text[], $3::boolean[]) order by 1
    on conflict (hash) do update set kind = 'erased' where excluded.kind = 'erased' and kept.kind is distinct from 'erased'`;
  const values = [rows.map(({ hash }) => hash), rows.map(({ kind }) => kind), rows.map((row) => row.ended_list)];
  await db.transact([{ text, values }]);
}
