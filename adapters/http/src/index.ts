export type { HttpSourceOptions } from './options.ts';
export { type HttpSource, httpSource } from './source.ts';
