import {
  checkKeys,
  createWorker,
  type Duration,
  handlersIn,
  invalidOption,
  type Logger,
  parseDuration,
} from '@quittance/core';
import type { ConsumerOptions, Handler } from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { memoryBroker } from '../memory-broker/broker.ts';
import { Publications } from './publications.ts';
import type { Sandbox } from './sandbox.ts';

/** The options of `createHarness`. */
export interface HarnessOptions {
  /** The handler under test, a list or a route, as a consumer takes it. */
  readonly handler: ConsumerOptions['handler'];
  /** Prepares the empty database: SQL, or a function, which can also reset your mocks. */
  readonly setup?: string | ((sandbox: Sandbox) => unknown) | undefined;
  /** The names that `outbox.add` may be given. `published(name)` shows what each has got. */
  readonly destinations?: readonly string[] | undefined;
  /** Those of the destinations that lead back to the handler's own queue. */
  readonly loopback?: readonly string[] | undefined;
  /** The consumer's other options, such as `ackAfter`. Dead letters always go into custody. */
  readonly consumer?: Omit<ConsumerOptions, 'source' | 'handler' | 'deadLetter'> | undefined;
  /** How much real time one call of your own code may take before it counts as hung. Default: `'3s'`. */
  readonly patience?: Duration | undefined;
  /** Gets the workers' logs. Default: none are written. */
  readonly logger?: Logger | undefined;
}

export interface StageConfig {
  readonly handler: HarnessOptions['handler'];
  /** All that it can run. */
  readonly handlers: readonly Handler[];
  readonly setup: (sandbox: Sandbox) => unknown;
  readonly destinations: readonly string[];
  readonly loopback: readonly string[];
  readonly consumer: NonNullable<HarnessOptions['consumer']>;
  readonly patienceMs: number;
  readonly logger: Logger;
  /** Whether workers look for evidence that has outlived its retention. */
  readonly prunes: boolean;
}

const KEYS = [
  'handler',
  'setup',
  'destinations',
  'loopback',
  'consumer',
  'patience',
  'logger',
] satisfies (keyof HarnessOptions)[];
const ignore = (): void => {};
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Checks the options that the harness and the explorer share. `where` checks the values of its `ownKeys` itself. */
export function resolveStage(where: string, options: HarnessOptions, ownKeys: readonly string[] = []): StageConfig {
  checkKeys(where, options, [...KEYS, ...ownKeys]);
  const {
    handler,
    setup = ignore,
    destinations = [],
    loopback = [],
    consumer = {},
    patience = '3s',
    logger = SILENT,
  } = options;
  if (typeof setup !== 'string' && typeof setup !== 'function') throw invalidOption('setup must be SQL or a function.');
  if (!Array.isArray(destinations) || destinations.some((name) => typeof name !== 'string')) {
    throw invalidOption("destinations must be a list of names, such as ['receipts']. No publisher is needed.");
  }
  if (!Array.isArray(loopback) || loopback.some((name) => !destinations.includes(name))) {
    throw invalidOption('loopback must be a list of names that are in destinations.');
  }
  if (typeof consumer !== 'object' || consumer === null) throw invalidOption('consumer must be an object of options.');
  const taken = ['source', 'handler', 'deadLetter'].find((key) => key in consumer);
  if (taken) throw invalidOption(`consumer.${taken} is set by ${where}. Leave it out.`);

  const config: StageConfig = {
    handler,
    handlers: handlersIn(handler),
    setup: typeof setup === 'string' ? ({ ledger }: Sandbox): unknown => ledger.query(setup) : setup,
    destinations,
    loopback,
    consumer,
    patienceMs: parseDuration('patience', patience, { minMs: 1 }),
    logger,
    prunes: true,
  };
  checkAsWorker(config);
  return config;
}

/** The core has the last word on handlers and consumers. Neither the worker nor its ledger is started. */
function checkAsWorker({ handler, consumer, destinations, logger }: StageConfig): void {
  try {
    createWorker({
      ledger: pgliteLedger(),
      logger,
      consumers: [{ ...consumer, source: memoryBroker().source('unused'), handler }],
      destinations: new Publications(destinations).asOption(),
    });
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    throw invalidOption(error.message.replace('consumers[0].handler', 'handler').replace('consumers[0]', 'consumer'));
  }
}
