import {
  type ConsumerOptions,
  confirmed,
  type DeliveryInfo,
  external,
  type Handler,
  transactional,
  type Worker,
  type WorkerOptions,
} from 'quittance';
import { type HttpSourceOptions, httpSource } from 'quittance/http';
import { z } from 'zod';
import type { Scene } from '../hazards/scene.ts';
import { workflow } from '../workers/protocol.ts';
import { type Endpoint, listen } from './endpoint.ts';

type Lease = { readonly duration?: number };

const Order = z.object({ id: z.string() });

/** `work` runs with the order's row written and not committed. */
export function recordOrder(
  work?: (id: string, headers: DeliveryInfo['headers']) => unknown,
  lease: Lease = {},
): Handler {
  return transactional({
    workflow,
    schema: Order,
    key: ({ id }) => id,
    lease,
    async run({ id }, { tx, delivery }) {
      await tx.query('insert into orders (id) values ($1)', [id]);
      await work?.(id, delivery.headers);
    },
  });
}

/** `call` stands for a provider that has no idempotency and no lookup. */
export function chargeOrder(call: (id: string) => Promise<void>, lease: Lease = {}): Handler {
  return external({
    workflow,
    schema: Order,
    key: ({ id }) => id,
    lease,
    owner: 'payments',
    attempt: ({ id }) => call(id).then(() => confirmed('ch_1')),
    record: ({ id }, _, { tx }) => tx.query('insert into orders (id) values ($1)', [id]),
  });
}

/** Keeps handlers waiting until it is opened. */
export class Gate {
  /** The ids that have come to it. */
  readonly arrived: string[] = [];
  open: () => void = () => {};
  readonly #opened = new Promise<void>((resolve) => {
    this.open = resolve;
  });

  readonly wait = (id: string): Promise<void> => {
    this.arrived.push(id);
    return this.#opened;
  };
}

/** A worker whose source is mounted in `node:http`. */
export async function serve(
  scene: Scene,
  options: Partial<HttpSourceOptions> = {},
  consumer: Partial<ConsumerOptions> = {},
  workerOptions: Partial<WorkerOptions> = {},
): Promise<Endpoint & { readonly worker: Worker }> {
  const source = httpSource({ name: 'orders', verify: 'none', ...options });
  const endpoint = await listen(source.handle);
  scene.atEnd(endpoint.close);
  const worker = await scene.start({ consumers: [{ source, handler: recordOrder(), ...consumer }], ...workerOptions });
  return { ...endpoint, worker };
}

/** How many rows the ledger has about messages. */
export async function stored({ database }: Scene): Promise<number> {
  const counts = ['operations', 'custody', 'handovers'].map((table) => `(select count(*) from quittance.${table})`);
  const [row] = await database.query(`select (${counts.join(' + ')})::int as rows`);
  return row?.rows;
}
