import pg from 'pg';
import { charge, columnsOf, INSERT_ORDER, type Order, valuesOf } from '../../orders.ts';
import { type Plan, POOL_SIZE } from '../../plan.ts';
import { feed } from '../clients/index.ts';
import type { Contender } from '../contender.ts';
import { Supply } from '../supply.ts';

const BATCH = 500;

const INSERT_UNSEEN = `
  with unseen as (insert into inbox (key) select unnest($1::text[]) on conflict do nothing returning key)
  insert into orders
  select * from unnest($1::text[], $2::text[], $3::integer[]) as given (id) where id in (select key from unseen)`;

async function connect({ databaseUrl }: Plan): Promise<pg.Pool> {
  const pool = new pg.Pool({ connectionString: databaseUrl, max: POOL_SIZE });
  await pool.query('create table if not exists inbox (key text primary key, at timestamptz not null default now())');
  return pool;
}

/** The baseline: BEGIN, insert the key, insert the row, COMMIT. */
export const inbox: Contender = async (plan, meter) => {
  const pool = await connect(plan);
  return () =>
    feed(plan, meter, async (order) => {
      const client = await pool.connect();
      await client.query('begin');
      const { rowCount } = await client.query('insert into inbox (key) values ($1) on conflict do nothing', [order.id]);
      if (rowCount === 1) await client.query(INSERT_ORDER, valuesOf(order));
      await client.query('commit');
      client.release();
    });
};

/** An outside call by hand: commit the intent, call, and then commit its result together with the row. */
export const intentRow: Contender = async (plan, meter) => {
  const pool = await connect(plan);
  await pool.query('create table intents (key text primary key, at timestamptz not null default now(), effect text)');
  return () =>
    feed(plan, meter, async (order) => {
      const { rowCount } = await pool.query('insert into intents (key) values ($1) on conflict do nothing', [order.id]);
      if (rowCount === 0) return;
      const effect = await charge(order.id);
      const client = await pool.connect();
      await client.query('begin');
      await client.query('update intents set effect = $2 where key = $1', [order.id, effect]);
      await client.query(INSERT_ORDER, valuesOf(order));
      await client.query('commit');
      client.release();
    });
};

export const unprotected: Contender = async (plan, meter) => {
  const pool = await connect(plan);
  return () => feed(plan, meter, async (order) => void (await pool.query(INSERT_ORDER, valuesOf(order))));
};

/** The ceiling: one statement for 500 messages, two at a time, with no answer to a message that fails. */
export const handBatched: Contender = async (plan, meter) => {
  const pool = await connect(plan);
  const supply = new Supply(plan, meter);
  const lane = async (): Promise<void> => {
    for (let bodies = await supply.next(BATCH); bodies.length > 0; bodies = await supply.next(BATCH)) {
      const takenAt = meter.take(bodies.length);
      await pool.query(INSERT_UNSEEN, columnsOf(bodies.map((body): Order => JSON.parse(body.toString()))));
      for (const _ of bodies) meter.finish(takenAt);
    }
  };
  return async () => void (await Promise.all([lane(), lane()]));
};
