import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import type { TestProject } from 'vitest/node';

/** Most of PGlite's start is initdb, so a run does it once, and `skip-initdb.ts` loads the result. */
export default async function setup(project: TestProject) {
  const folder = await mkdtemp(join(tmpdir(), 'quittance-initdb-'));
  const archive = join(folder, 'empty.tar');
  const engine = await PGlite.create();
  await writeFile(archive, (await engine.dumpDataDir('none')).stream());
  await engine.close();
  project.provide('emptyDatabase', archive);
  return () => rm(folder, { recursive: true });
}
