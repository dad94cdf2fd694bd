import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';

/** Writes the client for schema.prisma. The settings keep Prisma from asking its own servers for news or an engine. */
export function generatePrismaClient(): void {
  const cli = createRequire(import.meta.url).resolve('prisma/build/index.js');
  execFileSync(process.execPath, [cli, 'generate', '--schema', 'schema.prisma', '--no-hints'], {
    cwd: import.meta.dirname,
    env: { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath },
  });
}
