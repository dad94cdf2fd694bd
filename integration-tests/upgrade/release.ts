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

const RELEASED_COMMIT = '069931c';
const ENTRY = `
  export * from 'quittance';
  export { postgresLedger } from 'quittance/postgres';
  export { crashableWorker } from 'quittance/testing';`;

const root = join(import.meta.dirname, '../..');
const exec = promisify(execFile);

/** One version of Quittance. The released one has these types too, less what has been added since. */
export type Release = typeof core & { postgresLedger: typeof postgresLedger; crashableWorker: typeof crashableWorker };

export const current: Release = { ...core, postgresLedger, crashableWorker };

/** The last release, built from this repository's history once per run. */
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
    const archive = join(cwd, 'release.tar');
    const paths = ['package.json', 'tsconfig.json', 'packages'];
    await exec('git', ['archive', `--output=${archive}`, RELEASED_COMMIT, ...paths], { cwd: root }).catch((cause) => {
      const remedy = 'Run this in a clone with its history, after `git fetch --unshallow` if it is shallow.';
      throw new Error(`Git cannot read the released commit ${RELEASED_COMMIT}. ${remedy}`, { cause });
    });
    await exec('tar', ['-xf', archive], { cwd });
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
