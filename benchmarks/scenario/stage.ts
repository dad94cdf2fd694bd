import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import {
  type ConsumerOptions,
  confirmed,
  createWorker,
  external,
  type Handler,
  type Ledger,
  transactional,
  type Worker,
} from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { bodyOf, INSERT_ORDER, type Order, orderAt, valuesOf } from '../orders.ts';
import { type News, POOL_SIZE, RUN_CONCURRENCY, type Scenario } from '../plan.ts';
import { Meter } from '../subject/meter.ts';
import { meteredSource, suppliedSource } from '../subject/sources.ts';

const QUIET = { debug(): void {}, info(): void {}, warn(): void {}, error(): void {} };

export function tell(news: News): void {
  process.send?.(news);
}

/** What the scenarios share: a ledger, a source, a handler of orders, and the measurement. */
export class Stage {
  readonly scenario: Scenario;
  readonly ledger: Ledger;
  /** What the scenario has to say beside its figures. */
  note: string | undefined;
  readonly #database: pg.Pool;
  #meter = new Meter();

  constructor(scenario: Scenario) {
    this.scenario = scenario;
    this.ledger = postgresLedger({ connectionString: scenario.databaseUrl, max: POOL_SIZE });
    this.#database = new pg.Pool({ connectionString: scenario.databaseUrl, max: 1 });
  }

  /** A handler of the scenario's form that writes the order's row, once `first` has ended. */
  handler(first?: (order: Order) => unknown, lease?: { readonly duration: number }): Handler {
    const common = { workflow: 'record-order', key: (order: unknown): string => (order as Order).id, lease };
    const values = async (order: unknown): Promise<unknown[]> => {
      await first?.(order as Order);
      return valuesOf(order as Order);
    };
    switch (this.scenario.form) {
      case 'run':
        return transactional({ ...common, run: async (order, { tx }) => tx.query(INSERT_ORDER, await values(order)) });
      case 'writes':
        return transactional({
          ...common,
          writes: async (order) => ({ text: INSERT_ORDER, values: await values(order) }),
        });
      case 'external':
        return external({
          ...common,
          idempotencyWindow: '24h',
          attempt: (order) => values(order).then(([id]) => confirmed(String(id))),
          record: (order, _, { tx }) => tx.query(INSERT_ORDER, valuesOf(order as Order)),
        });
    }
  }

  /** A consumer of `count` messages, each made when it is asked for. */
  consumer(count: number, handler: Handler, bodyAt = (n: number): Buffer => bodyOf(orderAt('', n))): ConsumerOptions {
    let position = 0;
    const next = async (most: number): Promise<Buffer[]> =>
      Array.from({ length: Math.min(most, count - position) }, () => bodyAt(position++));
    this.#meter = new Meter();
    const concurrency = this.scenario.form === 'run' ? RUN_CONCURRENCY : undefined;
    return { source: meteredSource(suppliedSource({ next }), this.#meter), handler, concurrency };
  }

  async start(...consumers: ConsumerOptions[]): Promise<Worker> {
    const worker = createWorker({ ledger: this.ledger, consumers, logger: QUIET });
    await worker.start();
    return worker;
  }

  /** Resolves once the latest consumer has acknowledged this many to its source. */
  acked(count: number): Promise<void> {
    return this.#meter.reach(count);
  }

  async emptied(): Promise<void> {
    while ((await this.query('select from quittance.custody order by id desc limit 1')).length > 0) await sleep(20);
  }

  async query(text: string): Promise<pg.QueryResultRow[]> {
    return (await this.#database.query(text)).rows;
  }

  /** Measures `work`, which deals with this many messages, and rejects unless the table then has `rows` orders. */
  async measure(counts: { messages: number; rows: number }, work: () => Promise<void>): Promise<void> {
    const before = { at: performance.now(), cpu: process.cpuUsage() };
    tell({ kind: 'opened' });
    await work();
    const ms = performance.now() - before.at;
    const { user, system } = process.cpuUsage(before.cpu);
    tell({ kind: 'closed' });

    const [{ count } = {}] = await this.query('select count(*)::int as count from orders');
    if (count !== counts.rows) throw new Error(`Expected ${counts.rows} orders, and found ${count}.`);
    const { messages, rows: total } = counts;
    const peakRssMb = process.resourceUsage().maxRSS / 1024;
    const reading = { messages, total, ms, cpuMs: (user + system) / 1000, p50Ms: 0, p99Ms: 0, peakRssMb };
    tell({ kind: 'done', reading: { ...reading, note: this.note } });
  }
}
