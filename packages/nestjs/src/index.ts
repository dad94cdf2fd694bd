export { QuittanceModule, workerOf } from './module.ts';
export type { HandlerProvider, QuittanceModuleAsyncOptions, QuittanceModuleOptions } from './options.ts';
export { QuittanceService } from './service.ts';
