import type { FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import type { ConsumerOptions, Handler, WorkerOptions } from '@quittance/core';

/** A provider that makes a handler, a list or a route out of what is injected into it. */
export interface HandlerProvider {
  handler(): ConsumerOptions['handler'];
}

export interface ModuleConsumer extends Omit<ConsumerOptions, 'handler'> {
  /** As a consumer takes it, except that a provider's class can stand for its handlers. */
  readonly handler: ConsumerOptions['handler'] | Type<HandlerProvider> | ReadonlyArray<Handler | Type<HandlerProvider>>;
}

/** Those of `createWorker`. The logger is Nest's by default, and `ambientTransaction()` is the first middleware. */
export interface QuittanceModuleOptions extends Omit<WorkerOptions, 'consumers'> {
  readonly consumers?: readonly ModuleConsumer[] | undefined;
  /** Whether the worker starts with the application. Default: true. */
  readonly start?: boolean | undefined;
}

/** What `QuittanceModule.forRootAsync` takes. */
export interface QuittanceModuleAsyncOptions
  extends Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<QuittanceModuleOptions>, 'inject' | 'useFactory'> {}
