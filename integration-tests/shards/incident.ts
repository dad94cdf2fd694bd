import {
  confirmed,
  createWorker,
  external,
  PermanentError,
  type PublishResult,
  transactional,
  type Worker,
} from 'quittance';
import { expect } from 'vitest';
import { moduleOf, quittance } from '../../packages/cli/test/terminal.ts';
import { byTenant, Estate, INSERT } from './estate.ts';

type Result = Awaited<ReturnType<typeof quittance>>;

/** Three shards, `a`, `b` and `c`, with a worker whose orders fail until the test mends it. */
export interface Incident {
  readonly estate: Estate;
  readonly worker: Worker;
  mend(): void;
  /** Sends orders one after another, and waits until each has ended. The tenant is the id's first letter. */
  send(...ids: string[]): Promise<void>;
  /** Runs the real command, with a ledger of its own. */
  run(...args: string[]): Promise<Result>;
  // biome-ignore lint/suspicious/noExplicitAny: it is whatever the command printed.
  json(...args: string[]): Promise<any>;
  /** The worker's file. */
  readonly file: string;
}

/** An order whose id has `bad` fails, and the charge of one that has `lost` gets no answer. */
export async function incident(): Promise<Incident> {
  const estate = await Estate.open('abc');
  let isMended = false;
  const record = transactional({
    workflow: 'record',
    ...byTenant,
    async run(order, { tx, outbox }): Promise<void> {
      if (order.id.includes('bad') && !isMended) throw new PermanentError('The price list is missing.');
      await tx.query(INSERT, [order.id]);
      if (order.id.includes('mail')) await outbox.add('mail', { body: order });
    },
  });
  const charge = external({
    workflow: 'charge',
    ...byTenant,
    attempt: async ({ id }) => (id.includes('lost') ? Promise.reject(new Error('timed out')) : confirmed(`ch_${id}`)),
  });
  const refusing = { ...estate.broker.publisher(), publish: refuse };
  const options = { handler: [record, charge], destinations: { mail: refusing } };
  const worker = await estate.start(options);
  const consumers = [{ source: estate.broker.source('orders'), handler: options.handler }];
  const file = moduleOf(() => createWorker({ ledger: estate.ledger(), consumers, logger: false }));
  const run = (...args: string[]): Promise<Result> => quittance(...args, '--worker', file);
  return {
    estate,
    worker,
    file,
    run,
    mend(): void {
      isMended = true;
    },
    async send(...ids): Promise<void> {
      for (const id of ids) {
        estate.send(id.charAt(0), id);
        await estate.broker.drained('orders');
      }
    },
    async json(...args): Promise<unknown> {
      const { code, out, err } = await run(...args, '--json');
      expect({ code, err: code === 0 ? '' : err }).toEqual({ code: 0, err: '' });
      return JSON.parse(out);
    },
  };
}

async function refuse(messages: readonly unknown[]): Promise<PublishResult[]> {
  return messages.map(() => ({ status: 'refused', reason: 'There is no such topic.', permanent: true }));
}
