import { readFile } from 'node:fs/promises';
import { PGlite, type PGliteOptions } from '@electric-sql/pglite';
import { inject } from 'vitest';

// A database in memory starts from the run's empty one. One in a folder, or in a child process, runs initdb itself.
PGlite.create = async (options: PGliteOptions = {}) => {
  const loadDataDir = options.dataDir ? undefined : new Blob([await readFile(inject('emptyDatabase'))]);
  const engine = new PGlite({ loadDataDir, ...options });
  await engine.waitReady;
  return engine;
};
