export { type Columns, csvOf, everyPage } from './csv.ts';
export { CSV_COLUMNS } from './csv-lists.ts';
export { MOMENT_HINT, parseMoment } from './moment.ts';
export type { ConsoleOptions } from './options.ts';
export { startConsole } from './server.ts';
