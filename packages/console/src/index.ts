export { type Columns, csvOf, everyPage } from './csv.ts';
export type { ConsoleOptions } from './options.ts';
export { startConsole } from './server.ts';
