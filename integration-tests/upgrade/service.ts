import { EventEmitter, once } from 'node:events';
import type {
  Confirmed,
  ConsumerOptions,
  ExternalContext,
  Ledger,
  Logger,
  Publisher,
  PublishResult,
  Transaction,
} from 'quittance';
import type { Encryption } from 'quittance/postgres';
import { type CrashableWorker, memoryBroker } from 'quittance/testing';
import { onTestFailed, onTestFinished } from 'vitest';
import { z } from 'zod';
import { type Database, freshDatabase } from '../servers/index.ts';
import type { Release } from './release.ts';

/** `id` names the message's effect and `key` its operation, so two messages can conflict. */
const Order = z.object({ id: z.string(), key: z.string() });
type Order = z.infer<typeof Order>;

/** What goes wrong for an order until it is mended. */
type Trouble = 'hangs' | 'throws' | 'fails' | 'reply-lost' | 'send-refused' | 'send-blocked';

export const QUEUES = ['traffic', 'local', 'asked', 'blind', 'published', 'crashing', 'calling', 'handoff'] as const;
export type Queue = (typeof QUEUES)[number];

const invert = (bytes: Uint8Array): Uint8Array => bytes.map((byte) => ~byte);
const encryption: Encryption = { encrypt: invert, decrypt: invert };

interface Launch {
  readonly queues?: readonly Queue[];
  readonly url?: string;
  readonly encrypts?: boolean;
  readonly relay?: boolean;
}

/** A service's database, broker and payment provider, on which workers of any release can run the same handlers. */
export class Service {
  readonly database: Database;
  readonly broker = memoryBroker();
  readonly troubles = new Map<string, Trouble>();
  /** The provider suppresses no duplicate, and knows a charge only by the key that came with it. */
  readonly charges: Array<{ readonly id: string; readonly idempotencyKey: string }> = [];
  readonly published: string[] = [];
  /** The orders whose handlers have hung. */
  readonly hung = new Set<string>();
  /** The warnings and errors of every worker. */
  readonly complaints: string[] = [];
  readonly #mended = new EventEmitter();

  /** Its ledger has the schema of `release`. */
  static async on(release: Release): Promise<Service> {
    const service = new Service(await freshDatabase());
    await service.database.query('create table effects (id text not null)');
    await service.ledger(release).migrate();
    onTestFailed(() => console.error(service.complaints.slice(-30).join('\n')));
    return service;
  }

  private constructor(database: Database) {
    this.database = database;
  }

  ledger(release: Release, { url = this.database.url, encrypts = true }: Launch = {}): Ledger {
    const ledger = release.postgresLedger({ connectionString: url, encryption: encrypts ? encryption : undefined });
    onTestFinished(() => ledger.close());
    return ledger;
  }

  async start(release: Release, launch: Launch = {}): Promise<CrashableWorker> {
    const consumers = this.#consumers(release);
    const complain: Logger['warn'] = (fields, message) => this.complaints.push(`${message} ${JSON.stringify(fields)}`);
    const worker = release.crashableWorker({
      ledger: this.ledger(release, launch),
      consumers: (launch.queues ?? QUEUES).map((queue) => ({ ...consumers[queue], source: this.broker.source(queue) })),
      destinations: { receipts: this.#publisher(), notices: this.#publisher() },
      relay: launch.relay,
      logger: { debug(): void {}, info(): void {}, warn: complain, error: complain },
    });
    onTestFinished(() => worker.crash());
    await worker.start();
    return worker;
  }

  /** The broker's id for the message is the order's. */
  send(queue: Queue, id: string, { key = id, orderingKey }: { key?: string; orderingKey?: string } = {}): void {
    this.broker.send(queue, { id, key }, { id, orderingKey });
  }

  mend(id: string): void {
    this.troubles.delete(id);
    this.#mended.emit(id);
  }

  /** The id of every local effect, in order and with any repeats. */
  async effects(): Promise<string[]> {
    return (await this.database.query<{ id: string }>('select id from effects')).map(({ id }) => id).sort();
  }

  #consumers(release: Release): Record<Queue, Omit<ConsumerOptions, 'source'>> {
    const shared = {
      schema: Order,
      key: ({ key }: Order): string => key,
      lease: { duration: '3s' },
      retry: { delay: '10m' },
    } as const;
    const write = async ({ id }: Order, tx: Transaction): Promise<void> => {
      await this.#hang(id);
      if (this.troubles.get(id) === 'throws') throw new Error('The warehouse is closed.');
      if (this.troubles.get(id) === 'fails') throw new release.PermanentError('No stock.');
      await tx.query('insert into effects values ($1)', [id]);
    };
    const attempt = async ({ id }: Order, { idempotencyKey }: ExternalContext): Promise<Confirmed> => {
      this.charges.push({ id, idempotencyKey });
      await this.#hang(id);
      if (this.troubles.get(id) === 'reply-lost') throw new Error('No reply.');
      return release.confirmed(`ch-${id}`);
    };

    const local = release.transactional({ ...shared, workflow: 'local', run: (order, { tx }) => write(order, tx) });
    const asked = release.external({
      ...shared,
      workflow: 'asked',
      attempt,
      lookup: ({ id }, { idempotencyKey }) => {
        if (this.troubles.get(id) === 'reply-lost') throw new Error('No reply.');
        const charged = this.charges.some((charge) => charge.idempotencyKey === idempotencyKey);
        return charged ? release.confirmed(`ch-${id}`) : release.absent();
      },
      record: (order, _, { tx }) => write(order, tx),
    });
    const blind = release.external({
      ...shared,
      workflow: 'blind',
      attempt,
      record: (order, _, { tx }) => write(order, tx),
    });
    const published = release.transactional({
      ...shared,
      workflow: 'published',
      async run(order, { tx, outbox }): Promise<void> {
        await write(order, tx);
        await outbox.add('notices', { body: order.id });
      },
    });
    const receipt = release.transactional({
      ...shared,
      workflow: 'receipt',
      run: ({ id }, { outbox }) => outbox.add('receipts', { body: id }),
    });
    return {
      traffic: { handler: [asked, receipt] },
      local: { handler: local },
      asked: { handler: asked },
      blind: { handler: blind },
      published: { handler: published, ackAfter: 'publication' },
      crashing: { handler: local },
      calling: { handler: asked },
      handoff: { handler: local, ackAfter: 'handoff' },
    };
  }

  async #hang(id: string): Promise<void> {
    if (this.troubles.get(id) !== 'hangs') return;
    this.hung.add(id);
    await once(this.#mended, id);
  }

  #publisher(): Publisher {
    const publish = (id: string): PublishResult => {
      const trouble = this.troubles.get(id);
      if (trouble) return { status: 'refused', reason: 'The topic is closed.', permanent: trouble === 'send-blocked' };
      this.published.push(id);
      return { status: 'confirmed' };
    };
    return {
      publish: async (messages): Promise<PublishResult[]> =>
        messages.map(({ body }) => publish(Buffer.from(body ?? []).toString())),
      async close(): Promise<void> {},
    };
  }
}
