export type { ConsoleOptions } from './options.ts';
export { startConsole } from './server.ts';
