import type { Type } from '@nestjs/common';
import type { ModuleRef } from '@nestjs/core';
import {
  ambientTransaction,
  type ConsumerOptions,
  checkFlag,
  createWorker,
  invalidOption,
  type Ledger,
  messageOf,
  type Worker,
} from '@quittance/core';
import { nestLogger } from './logger.ts';
import type { HandlerProvider, ModuleConsumer, QuittanceModuleOptions } from './options.ts';

/** The application's worker and ledger. Any provider can have it injected. */
export class QuittanceService {
  readonly ledger: Ledger;
  /** @internal */
  readonly startsWithApplication: boolean;
  readonly #options: Omit<QuittanceModuleOptions, 'start'>;
  readonly #modules: ModuleRef;
  #worker: Worker | undefined;

  /** @internal */
  constructor({ start = true, ...options }: QuittanceModuleOptions, modules: ModuleRef) {
    this.ledger = options.ledger;
    this.startsWithApplication = checkFlag('start', start);
    this.#options = options;
    this.#modules = modules;
  }

  /** It is made on first use, from the handlers' providers. So use it no sooner than `onModuleInit`. */
  get worker(): Worker {
    const { consumers, middleware = [], logger = nestLogger() } = this.#options;
    this.#worker ??= createWorker({
      ...this.#options,
      logger,
      middleware: [ambientTransaction(), ...middleware],
      consumers: consumers?.map((consumer) => ({ ...consumer, handler: this.#handlersOf(consumer.handler) })),
    });
    return this.#worker;
  }

  /** `worker.health()` as a health indicator of `@nestjs/terminus`. */
  healthIndicator(probe: 'ready' | 'live' = 'ready'): { quittance: { status: 'up' | 'down' } } {
    const health = this.worker.health();
    return { quittance: { ...health, status: health[probe] ? 'up' : 'down' } };
  }

  /** @internal Nest 10 destroys modules in the order in which it starts them, and so comes here first. */
  async onModuleDestroy(): Promise<void> {
    await this.#worker?.stop();
  }

  #handlersOf(option: ModuleConsumer['handler']): ConsumerOptions['handler'] {
    if (typeof option === 'function') return this.#provider(option).handler();
    if (!Array.isArray(option)) return option as ConsumerOptions['handler'];
    // `createWorker` refuses a route in a list.
    return option.flatMap((each) => this.#handlersOf(each)) as ConsumerOptions['handler'];
  }

  #provider(type: Type<HandlerProvider>): HandlerProvider {
    let provider: HandlerProvider;
    try {
      provider = this.#modules.get(type, { strict: false });
    } catch (error) {
      throw invalidOption(`${type.name} must be among a module's providers, in the default scope: ${messageOf(error)}`);
    }
    if (typeof provider.handler === 'function') return provider;
    throw invalidOption(`${type.name} must have a method handler() that returns a handler, a list or a route.`);
  }
}
