import { AsyncLocalStorage } from 'node:async_hooks';
import type { DynamicModule, OnApplicationBootstrap, OnApplicationShutdown, OnModuleDestroy } from '@nestjs/common';
import { ModuleRef, ModulesContainer, NestFactory } from '@nestjs/core';
import type { Worker } from '@quittance/core';
import { orderHooks } from './hook-order.ts';
import type { QuittanceModuleAsyncOptions, QuittanceModuleOptions } from './options.ts';
import { QuittanceService } from './service.ts';

const OPTIONS = Symbol('QuittanceModuleOptions');

/** Set while `workerOf` makes an application, whose worker is the command's to start or not. */
const forCommand = new AsyncLocalStorage<true>();

class QuittanceServiceModule {}

/** Its module is the last to start, and from Nest 11 the first to be destroyed. */
class Lifecycle implements OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  readonly #service: QuittanceService;

  constructor(service: QuittanceService) {
    this.#service = service;
  }

  async onApplicationBootstrap(): Promise<void> {
    if (!this.#service.startsWithApplication || forCommand.getStore()) return;
    try {
      await this.#service.worker.start();
    } catch (error) {
      // Nest calls no shutdown hook of an application that did not start.
      await this.#service.ledger.close();
      throw error;
    }
  }

  onModuleDestroy(): Promise<void> {
    return this.#service.onModuleDestroy();
  }

  onApplicationShutdown(): Promise<void> {
    return this.#service.ledger.close();
  }
}

/** Runs a worker for as long as the application runs. Import it once, in the root module. */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest knows a module by its class.
export class QuittanceModule {
  static forRoot(options: QuittanceModuleOptions): DynamicModule {
    return QuittanceModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports = [], inject = [], useFactory }: QuittanceModuleAsyncOptions): DynamicModule {
    const service: DynamicModule = {
      module: QuittanceServiceModule,
      global: true,
      imports,
      providers: [
        { provide: OPTIONS, inject, useFactory },
        {
          provide: QuittanceService,
          inject: [OPTIONS, ModuleRef],
          useFactory: (options: QuittanceModuleOptions, modules: ModuleRef) => new QuittanceService(options, modules),
        },
      ],
      exports: [QuittanceService],
    };
    return {
      module: QuittanceModule,
      imports: [service],
      providers: [
        {
          provide: Lifecycle,
          inject: [QuittanceService, ModulesContainer],
          useFactory(made: QuittanceService, modules: ModulesContainer): Lifecycle {
            orderHooks(modules, { first: QuittanceServiceModule, last: QuittanceModule });
            return new Lifecycle(made);
          },
        },
      ],
    };
  }
}

/** Makes an application with no HTTP server, and gives its worker unstarted, for the `quittance` command. */
export async function workerOf(module: Parameters<typeof NestFactory.createApplicationContext>[0]): Promise<Worker> {
  // Held back until the worker runs, so that Nest's start-up lines stay out of a command's result.
  const options = { abortOnError: false, bufferLogs: true, autoFlushLogs: false };
  const application = await forCommand.run(true, () => NestFactory.createApplicationContext(module, options));
  const { worker } = application.get(QuittanceService);
  return {
    ...worker,
    start(): Promise<void> {
      application.flushLogs();
      return worker.start();
    },
    run(): ReturnType<Worker['run']> {
      application.flushLogs();
      return worker.run().finally(() => application.close());
    },
  };
}
