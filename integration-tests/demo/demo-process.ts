import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loopback } from '../servers/definition.ts';

interface DemoProcess {
  readonly child: ChildProcess;
  readonly printed: { stdout: string; stderr: string };
  /** That of its server, or NaN until it has said. */
  port(): number;
}

/** The `demo` script, killed when the current test ends. */
export function startDemo(...args: string[]): DemoProcess {
  // Optimising PGlite's WebAssembly takes more work than a short run gets back.
  const node = ['--liftoff-only', '--import', 'tsx'];
  // On Node 24 kafkajs's own producer and admin client, which fill the demo's topic, warn of a timer of theirs.
  const quiet = '--disable-warning=TimeoutNegativeWarning';
  const child = spawn(process.execPath, [...node, quiet, 'examples/orders/demo/main.ts', ...args], {
    cwd: join(import.meta.dirname, '../..'),
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].on('data', (chunk) => {
      printed[stream] += chunk;
    });
  }
  return { child, printed, port: () => Number(/ at [\d.]+:(\d+)/.exec(printed.stdout)?.[1]) };
}

export async function listens(port: number): Promise<boolean> {
  const socket = connect(port, loopback);
  const [outcome] = await Promise.allSettled([once(socket, 'connect')]);
  socket.destroy();
  return outcome.status === 'fulfilled';
}
