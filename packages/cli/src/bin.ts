#!/usr/bin/env node
import { createInterface } from 'node:readline';
import { main } from './program.ts';

function flushed(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.write('', resolve));
}

/** The end of the input counts as an empty answer. */
async function ask(question: string): Promise<string> {
  process.stderr.write(question);
  for await (const line of createInterface({ input: process.stdin })) return line;
  return '';
}

// A reader that has seen enough, such as `head`, closes the pipe. That is no failure of the command.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const exitCode = await main(process.argv.slice(2), {
  out: (text: string): void => void process.stdout.write(text),
  err: (text: string): void => void process.stderr.write(text),
  ask: process.stdin.isTTY && process.stdout.isTTY && process.stderr.isTTY ? ask : undefined,
});

await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
// A worker's file may have opened pools or timers of its own, which would keep a stopped process alive.
process.exit(exitCode);
