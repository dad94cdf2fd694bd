// What the demo borrows from the command. It is not published.
export { startConsole } from '@quittance/console';
export { explain, printable, quoted } from '@quittance/core';
export { untilInterrupted } from './interruption.ts';
export { type Line, readLines, splitLines } from './lines.ts';
