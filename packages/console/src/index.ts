export { shownText } from './bodies.ts';
export { type Conflict, conflictOf } from './conflict.ts';
export { type Columns, csvOf, everyPage } from './csv.ts';
export { CSV_COLUMNS } from './csv-lists.ts';
export { differenceOf } from './difference.ts';
export { MOMENT_HINT, parseMoment } from './moment.ts';
export type { ConsoleOptions } from './options.ts';
export { startConsole } from './server.ts';
