import { execFileSync } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'tsdown';
import type { Library } from './library.ts';

/** Its `Library`. Both versions must queue for the one connection, and its word for a cancel token is a cutoff. */
const ENTRY = `
  import { schemaNamed } from './packages/postgres/src/database/schema.ts';
  import { embeddedLedger } from './packages/postgres/src/embedded-ledger.ts';
  export * as core from 'quittance';
  export { workerIn } from './packages/testing/src/crash/crashable-worker.ts';
  export { FaultyProcess } from './packages/testing/src/simulation/faulty-process.ts';

  const token = (cutoff) => Object.assign(cutoff, { throwIfCancelled: cutoff.throwIfCut });
  export const ledgerOn = (database) => embeddedLedger({
    ...database,
    ready: () => database.ready(),
    connect: (pool, cutoff) => database.connect(pool, token(cutoff)),
    connectHandler: (request) => database.connectHandler({ ...request, cancelToken: token(request.cutoff) }),
  }, schemaNamed(undefined));`;

/** The last published version, built from its source. */
export async function lastVersion(): Promise<Library> {
  const root = join(import.meta.dirname, '..');
  // Inside the repository, so that it finds its dependencies.
  const cache = join(root, 'node_modules/.cache');
  await mkdir(cache, { recursive: true });
  const cwd = await mkdtemp(join(cache, 'last-version-'));
  try {
    execFileSync('tar', ['-xzf', join(root, 'api/released.tar.gz')], { cwd });
    await writeFile(join(cwd, 'library.js'), ENTRY);
    const alias = {
      '@quittance/core': join(cwd, 'packages/core/src/internal.ts'),
      quittance: join(cwd, 'packages/core/src/index.ts'),
    };
    await build({ config: false, cwd, entry: 'library.js', alias, dts: false, logLevel: 'error' });
    return await import(pathToFileURL(join(cwd, 'dist/library.mjs')).href);
  } finally {
    await rm(cwd, { recursive: true });
  }
}
