import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import sqsFixtures from '../../brokers/sqs.ts';
import { freshDatabase, server } from '../../servers/index.ts';
import { userEnv } from '../project.ts';

/** Starts Node in a project, for no longer than the test lasts. */
export function startIn(cwd: string, args: string[], env: object) {
  const child = spawn(process.execPath, args, { cwd, env: { ...userEnv, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].on('data', (chunk) => {
      printed[stream] += chunk;
    });
  }
  return { child, printed, ended: once(child, 'close').then(([code]) => ({ code, stderr: printed.stderr })) };
}

/** An empty database and an empty queue, and the environment that names them. */
export async function surroundings() {
  const [fixture] = sqsFixtures;
  const [database, sqs] = await Promise.all([freshDatabase(), server(fixture.server)]);
  const queue = await fixture.createQueue(sqs, randomUUID());
  onTestFinished(() => queue.remove());
  const env = { DATABASE_URL: database.url, QUEUE_URL: queue.destination, AWS_ENDPOINT_URL: sqs.url };
  return { database, queue, env };
}
