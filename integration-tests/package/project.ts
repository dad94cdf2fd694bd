import { execFile } from 'node:child_process';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import manifest from '../../package.json' with { type: 'json' };

type Tool = keyof typeof manifest.devDependencies;

export const root = join(import.meta.dirname, '../..');

/** A user's environment: nothing of the test runner's, which would let imports resolve from this repository. */
export const userEnv = { ...process.env, NODE_PATH: '', NODE_OPTIONS: '' };

/** Resolves to what a program printed, or rejects with it. */
export async function outputOf(cwd: string, file: string, args: readonly string[], env: object = {}): Promise<string> {
  const running = promisify(execFile)(file, args, { cwd, env: { ...userEnv, ...env } });
  const { stdout } = await running.catch((error: Error & { stdout: string }) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

const pinned = (name: Tool): string => `${name}@${manifest.devDependencies[name]}`;

export async function install(project: string, ...specs: string[]): Promise<void> {
  await outputOf(project, 'npm', ['install', '--prefer-offline', '--no-audit', ...specs]);
}

/** The README's worker. The example's own also needs a payment provider. */
const WORKER = `
import { createWorker } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { sqsSource } from 'quittance/sqs';
import { recordOrder } from './record-order.ts';

export default createWorker({
  ledger: postgresLedger({ connectionString: process.env.DATABASE_URL }),
  consumers: [{ source: sqsSource({ queueUrl: process.env.QUEUE_URL ?? '' }), handler: recordOrder, concurrency: 32 }],
});
`;

/** Fills an empty folder with the packed package, no broker's client, and the example service as ESM and CommonJS. */
export async function createProject(project: string, tarball: string): Promise<void> {
  await writeFile(join(project, 'package.json'), '{ "private": true }');
  await install(project, tarball, pinned('zod'), pinned('typescript'));

  for (const kind of ['m', 'c']) {
    for (const name of ['order-placed', 'record-order']) {
      const source = await readFile(join(root, `examples/orders/src/${name}.ts`), 'utf8');
      await writeFile(join(project, `${name}.${kind}ts`), source.replaceAll(".ts';", `.${kind}ts';`));
    }
    await writeFile(join(project, `worker.${kind}ts`), WORKER.replace(".ts';", `.${kind}ts';`));
    await writeFile(join(project, `main.${kind}ts`), `import worker from './worker.${kind}ts';\nvoid worker.run();\n`);
  }
}

/** Makes `copy` the same project with one client added. */
export async function copyWithClient(project: string, copy: string, client: Tool): Promise<void> {
  await cp(project, copy, { recursive: true, verbatimSymlinks: true });
  await install(copy, pinned(client));
}
