import { setTimeout as sleep } from 'node:timers/promises';
import { type ConsumerOptions, ID_HEADER, type WorkerOptions } from '@quittance/core';
import { createWorker, type Publisher, type Worker } from 'quittance';
import { type PgliteLedger, pgliteLedger } from 'quittance/pglite';
import { memoryBroker } from 'quittance/testing';
import { consumerOf, loadWorkerToRun, type StandIns } from './load-worker.ts';
import type { InputMessage } from './messages.ts';

const QUEUE = 'input';
const POLL_MS = 100;
const ADAPTERS = ['sqs', 'pubsub', 'amqp', 'kafka', 'confluent'];

/** One of a user's consumers, on a ledger and a broker in memory. The worker in their file is never started. */
export class DevRun {
  readonly ledger: PgliteLedger;
  readonly worker: Worker;
  readonly #broker = memoryBroker();

  private constructor(consumer: ConsumerOptions, { destinations, middleware }: WorkerOptions, ledger: PgliteLedger) {
    const publisher = this.#broker.publisher();
    const sink: Publisher = {
      ...publisher,
      publish: (messages) => publisher.publish(messages.map((message) => ({ ...message, destination: 'output' }))),
    };
    this.ledger = ledger;
    this.worker = createWorker({
      ledger,
      consumers: [{ ...consumer, source: this.#broker.source(QUEUE), deadLetter: 'custody' }],
      middleware,
      destinations: Object.fromEntries(Object.keys(destinations ?? {}).map((name) => [name, sink])),
      migrate: true,
      logger: false,
      shutdownGrace: '2s',
    });
  }

  static async of(file: string, consumer: string | undefined): Promise<DevRun> {
    const ledger = pgliteLedger();
    const original = await loadWorkerToRun(file, standIns(ledger));
    return new DevRun(consumerOf(original, consumer), original['~options'], ledger);
  }

  /** Each is known by its line. Resolves to whether workers did all that they can before the time was up. */
  async play(messages: readonly InputMessage[], timeoutMs: number): Promise<boolean> {
    for (const { line, body, headers, orderingKey } of messages) {
      this.#broker.send(QUEUE, body, { headers: [...headers, [ID_HEADER, `line ${line}`]], orderingKey });
    }
    await this.worker.start();
    for (const end = performance.now() + timeoutMs; performance.now() < end; await sleep(POLL_MS)) {
      if (await this.#isAtRest()) return true;
    }
    return false;
  }

  async close(): Promise<void> {
    await this.worker.stop();
    await this.ledger.close();
  }

  /** Work moves from the broker to custody to the outbox, so a look in that order misses none. */
  async #isAtRest(): Promise<boolean> {
    if ((await this.#broker.source(QUEUE).describe()).backlog !== 0) return false;
    const due = await this.ledger.custody({ needsPerson: false, limit: 10_000 });
    const blocked =
      due.every(({ cause }) => cause === 'follower') &&
      (await this.ledger.custody({ needsPerson: true, limit: 1 })).length > 0;
    return (due.length === 0 || blocked) && (await this.ledger.outbox({ state: 'pending', limit: 1 })).length === 0;
  }
}

/** They let a file load without the addresses and credentials that it has in production. */
function standIns(ledger: PgliteLedger): StandIns {
  const inMemory = (): PgliteLedger => ledger;
  const unused = memoryBroker();
  let made = 0;
  const adapters = ADAPTERS.map((name) => [
    `quittance/${name}`,
    { [`${name}Source`]: (): unknown => unused.source(`${name}-${++made}`), [`${name}Publisher`]: unused.publisher },
  ]);
  return {
    ...Object.fromEntries(adapters),
    'quittance/postgres': { postgresLedger: inMemory, shardedLedger: inMemory },
  };
}
