import { type Middleware, resolveMiddleware } from '../handler/middleware.ts';
import { type HealthConfig, type HealthOptions, resolveHealth } from '../observe/health.ts';
import { resolveLogger } from '../observe/logging.ts';
import { checkFlag, checkKeys, firstRepeated, invalidOption } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import { type Destinations, type DestinationsOption, resolveDestinations } from '../outbox/destinations.ts';
import type { Duration } from '../ports/duration.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';
import type { Logger } from '../ports/logger.ts';
import { type Runtime, systemRuntime } from '../ports/runtime.ts';
import { type ConsumerConfig, type ConsumerOptions, resolveConsumer } from './consumer.ts';

/** What `createWorker` takes. */
export interface WorkerOptions {
  readonly ledger: Ledger;
  /** Leave it out for a worker that only relays the outbox. */
  readonly consumers?: readonly ConsumerOptions[] | undefined;
  /** Wraps each call of every consumer's handlers, outside the consumer's own middleware. The first is outermost. */
  readonly middleware?: readonly Middleware[] | undefined;
  /** A publisher for each name that `outbox.add` may be given. */
  readonly destinations?: DestinationsOption | undefined;
  /** Whether this worker publishes the outbox's entries for its destinations. Default: true. */
  readonly relay?: boolean | undefined;
  /** Whether to bring the ledger's schema up to date at start. Default: false. */
  readonly migrate?: boolean | undefined;
  /** Any logger with pino's methods, or `false` for none. Default: pino on standard output. */
  readonly logger?: Logger | false | undefined;
  /** How long `stop` lets running handlers finish before it aborts them. Default: 25 seconds. */
  readonly shutdownGrace?: Duration | undefined;
  readonly health?: HealthOptions | undefined;
  /** @internal Time and chance, for simulations. */
  readonly '~runtime'?: Runtime | undefined;
}

export interface WorkerConfig {
  readonly ledger: Ledger;
  readonly consumers: readonly ConsumerConfig[];
  readonly destinations: Destinations;
  readonly relay: boolean;
  readonly migrate: boolean;
  readonly log: Logger;
  readonly shutdownGraceMs: number;
  readonly health: HealthConfig;
  readonly runtime: Runtime;
}

export function resolveWorker(options: WorkerOptions): WorkerConfig {
  checkKeys('createWorker', options, [
    'ledger',
    'consumers',
    'middleware',
    'destinations',
    'relay',
    'migrate',
    'logger',
    'shutdownGrace',
    'health',
    '~runtime',
  ]);
  const { ledger, consumers: listed = [] } = options;
  if (!ledger?.['~store']) throw invalidOption('ledger must be made by postgresLedger() or pgliteLedger().');
  const destinations = resolveDestinations(options.destinations);
  const relay = checkFlag('relay', options.relay ?? true) && destinations.size > 0;
  if (!Array.isArray(listed) || (listed.length === 0 && !relay)) {
    throw invalidOption('consumers must be a list of at least one { source, handler }, unless the worker relays.');
  }

  const middleware = resolveMiddleware('middleware', options.middleware);
  const consumers = listed.map((consumer, index) => resolveConsumer(consumer, `consumers[${index}]`, middleware));
  const twin = firstRepeated(consumers.map(({ name }) => name));
  if (twin !== undefined) {
    throw invalidOption(
      `Two consumers are named "${twin}", and would take each other's messages. ` +
        'To run several handlers on one source, give one consumer a list of them.',
    );
  }
  return {
    ledger,
    consumers,
    destinations,
    relay,
    migrate: checkFlag('migrate', options.migrate ?? false),
    log: resolveLogger(options.logger),
    shutdownGraceMs: parseDuration('shutdownGrace', options.shutdownGrace ?? '25s', { minMs: 0 }),
    health: resolveHealth(options.health),
    runtime: options['~runtime'] ?? systemRuntime,
  };
}
