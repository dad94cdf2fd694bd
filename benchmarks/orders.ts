import { hash } from 'node:crypto';

/** The work: each message becomes one row. */
export interface Order {
  readonly id: string;
  readonly customer: string;
  readonly total: number;
}

export const ORDERS_TABLE = 'create table orders (id text primary key, customer text not null, total integer not null)';
export const INSERT_ORDER = 'insert into orders (id, customer, total) values ($1, $2, $3)';
export const INSERT_ORDERS = 'insert into orders select * from unnest($1::text[], $2::text[], $3::integer[])';

/** Its id is as scattered as a UUID, so no index is spared by keys that rise. */
export function orderAt(seed: string, position: number): Order {
  return { id: hash('md5', `${seed} ${position}`), customer: `customer-${position % 1000}`, total: position % 10_000 };
}

/** A provider that answers at once, so that only the bookkeeping around its call is measured. */
export async function charge(idempotencyKey: string): Promise<string> {
  return `ch_${idempotencyKey.slice(0, 24)}`;
}

export function bodyOf(order: Order): Buffer {
  return Buffer.from(JSON.stringify(order));
}

export function valuesOf({ id, customer, total }: Order): unknown[] {
  return [id, customer, total];
}

export function columnsOf(orders: readonly Order[]): unknown[][] {
  return [orders.map(({ id }) => id), orders.map(({ customer }) => customer), orders.map(({ total }) => total)];
}
