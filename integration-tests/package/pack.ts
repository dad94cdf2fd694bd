import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import manifest from '../../package.json' with { type: 'json' };
import { outputOf, root } from './project.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** The path of the packed package. */
    tarball: string;
  }
}

/** Packs once for all the test files, since two builds at a time would overwrite each other in dist/. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const folder = await mkdtemp(join(tmpdir(), 'quittance-pack-'));
  await outputOf(root, 'npm', ['pack', '--pack-destination', folder]);
  project.provide('tarball', join(folder, `quittance-${manifest.version}.tgz`));
  return (): Promise<void> => rm(folder, { recursive: true });
}
