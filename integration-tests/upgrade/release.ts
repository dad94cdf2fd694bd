import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import * as core from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { crashableWorker } from 'quittance/testing';
import { inject } from 'vitest';
import { exclusively } from '../servers/native/lock.ts';

const ENTRY = `
  export * from 'quittance';
  export { postgresLedger } from 'quittance/postgres';
  export { crashableWorker } from 'quittance/testing';`;

const source = join(import.meta.dirname, '../../api/released.tar.gz');
const exec = promisify(execFile);

/** One version of Quittance. The released one has these types too, less what has been added since. */
export type Release = typeof core & { postgresLedger: typeof postgresLedger; crashableWorker: typeof crashableWorker };

export const current: Release = { ...core, postgresLedger, crashableWorker };

/** The last release, built from its source once per run. */
export async function lastRelease(): Promise<Release> {
  const outDir = join(inject('bundleDirectory'), 'release');
  const program = join(outDir, 'release.mjs');
  await exclusively(outDir, async () => {
    if (!existsSync(program)) await buildInto(outDir);
  });
  return import(pathToFileURL(program).href);
}

async function buildInto(outDir: string): Promise<void> {
  const cwd = await mkdtemp(join(tmpdir(), 'quittance-release-'));
  try {
    await exec('tar', ['-xzf', source], { cwd });
    await writeFile(join(cwd, 'release.ts'), ENTRY);
    const { build } = await import('tsdown');
    await build({
      config: false,
      cwd,
      entry: 'release.ts',
      outDir,
      dts: false,
      checks: { pluginTimings: false },
      logLevel: 'warn',
    });
  } finally {
    await rm(cwd, { recursive: true });
  }
}
