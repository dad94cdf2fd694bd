import { EventEmitter, once } from 'node:events';
import {
  type Absent,
  absent,
  type Confirmed,
  confirmed,
  type ExternalContext,
  external,
  type Handler,
  type Ledger,
  type Logger,
  type Transaction,
  transactional,
} from 'quittance';
import { type CrashableWorker, crashableWorker, memoryBroker } from 'quittance/testing';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { z } from 'zod';
import { ledgerFor } from '../ledger/subject.ts';
import type { Address, Database } from '../servers/index.ts';

/** Each is a queue and a workflow: a local write, a charge that can be looked up, and one that cannot. */
export const KINDS = ['local', 'asked', 'blind'] as const;
export type Kind = (typeof KINDS)[number];

const Order = z.object({ id: z.string() });
type Order = z.infer<typeof Order>;

const LOAD_EVERY_MS = 15;
const MOST_WAITING = 8;

/** Orders on a broker and a payment provider, both of which outlive the database. An order's id starts with its kind. */
export class Shop {
  readonly broker = memoryBroker();
  readonly database: Database;
  /** An operator's, which no worker shares. */
  readonly ledger: Ledger;
  readonly sent: string[] = [];
  /** The orders that a worker has settled as a success, at the broker or in custody. */
  readonly acked = new Set<string>();
  /** The provider suppresses no duplicate. */
  readonly charges: Array<{ readonly id: string; readonly idempotencyKey: string }> = [];
  readonly #complaints: string[] = [];
  readonly #holds = new Map<string, 'asked for' | 'reached'>();
  readonly #released = new EventEmitter();

  static async open(database: Database): Promise<Shop> {
    const shop = new Shop(database);
    await database.query('create table effects (id text not null)');
    await shop.ledger.migrate();
    return shop;
  }

  private constructor(database: Database) {
    this.database = database;
    this.ledger = ledgerFor({ connectionString: database.url });
    onTestFailed(() => console.error(this.#complaints.slice(-40).join('\n')));
  }

  async startWorker({ url }: Address = this.database): Promise<CrashableWorker> {
    const handlers = this.#handlers();
    const complain: Logger['warn'] = (fields, message) => this.#complaints.push(`${message} ${JSON.stringify(fields)}`);
    const worker = crashableWorker({
      ledger: ledgerFor({ connectionString: url }),
      consumers: KINDS.map((kind) => ({ source: this.broker.source(kind), handler: handlers[kind], concurrency: 16 })),
      logger: { debug(): void {}, info(): void {}, warn: complain, error: complain },
    });
    worker.on('settled', ({ messageId, disposition }) => {
      if (messageId && disposition === 'acked') this.acked.add(messageId);
    });
    onTestFinished(() => worker.crash());
    await worker.start();
    return worker;
  }

  /** Sends one order of each kind. */
  send(label: string): string[] {
    return KINDS.map((kind) => this.#send(kind, label));
  }

  /** Sends orders until the function that it returns is called. */
  load(): () => void {
    const timer = setInterval(() => {
      for (const kind of KINDS) if (this.broker.inspect(kind).ready < MOST_WAITING) this.#send(kind, 'load');
    }, LOAD_EVERY_MS);
    onTestFinished(() => clearInterval(timer));
    return (): void => clearInterval(timer);
  }

  /** Resolves once `count` more orders have been acknowledged. */
  async progress(count: number): Promise<void> {
    const goal = this.acked.size + count;
    await expect.poll(() => this.acked.size).toBeGreaterThanOrEqual(goal);
  }

  /** Sends one order of each kind, and resolves once each waits: before its local write, or charged and with no reply. */
  async hold(label: string): Promise<string[]> {
    const ids = this.send(label);
    for (const id of ids) this.#holds.set(id, 'asked for');
    await expect.poll(() => ids.filter((id) => this.#holds.get(id) !== 'reached')).toEqual([]);
    return ids;
  }

  release(ids: readonly string[]): void {
    for (const id of ids) this.#released.emit(id);
  }

  async drained(): Promise<void> {
    const unsettled = (kind: Kind): number => {
      const { ready, inFlight, delayed } = this.broker.inspect(kind);
      return ready + inFlight + delayed;
    };
    await expect.poll(() => KINDS.map(unsettled)).toEqual([0, 0, 0]);
  }

  #send(kind: Kind, label: string): string {
    const id = `${kind}:${label}-${this.sent.length}`;
    this.sent.push(id);
    return this.broker.send(kind, { id }, { id });
  }

  /** Only an order's first attempt is held. */
  async #waitIfHeld(id: string): Promise<void> {
    if (this.#holds.get(id) !== 'asked for') return;
    this.#holds.set(id, 'reached');
    await once(this.#released, id);
  }

  #handlers(): Record<Kind, Handler> {
    const shared = { schema: Order, key: ({ id }: Order): string => id, lease: { duration: '4s' } } as const;
    const write = ({ id }: Order, tx: Transaction): Promise<unknown> =>
      tx.query('insert into effects values ($1)', [id]);
    const attempt = async ({ id }: Order, { idempotencyKey }: ExternalContext): Promise<Confirmed> => {
      this.charges.push({ id, idempotencyKey });
      await this.#waitIfHeld(id);
      return confirmed(`ch-${id}`);
    };
    const lookup = (_: Order, { idempotencyKey }: ExternalContext): Confirmed | Absent => {
      const charge = this.charges.find((made) => made.idempotencyKey === idempotencyKey);
      return charge ? confirmed(`ch-${charge.id}`) : absent();
    };
    return {
      local: transactional({
        ...shared,
        workflow: 'local',
        run: (order, { tx }) => this.#waitIfHeld(order.id).then(() => write(order, tx)),
      }),
      asked: external({
        ...shared,
        workflow: 'asked',
        attempt,
        lookup,
        record: (order, _, { tx }) => write(order, tx),
      }),
      blind: external({ ...shared, workflow: 'blind', attempt, record: (order, _, { tx }) => write(order, tx) }),
    };
  }
}

/** The id of every order whose local write is in `database`, with any repeats. */
export async function effectsIn(database: Database): Promise<string[]> {
  return (await database.query<{ id: string }>('select id from effects')).map(({ id }) => id).sort();
}
