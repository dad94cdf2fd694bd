import { existsSync } from 'node:fs';
import { join, parse, relative, sep } from 'node:path';
import { inject } from 'vitest';
import { exclusively } from '../servers/native/lock.ts';

const root = join(import.meta.dirname, '../..');

/** The path of `script` as JavaScript. It is built once per run, so that no process has to compile it. */
export async function bundled(script: string): Promise<string> {
  const outDir = join(inject('bundleDirectory'), relative(root, script).replaceAll(sep, '-'));
  const program = programIn(outDir, script);
  await exclusively(outDir, async () => {
    if (!existsSync(program)) await bundleInto(outDir, script);
  });
  return program;
}

/** Builds `script`, and resolves to its path as JavaScript. `outDir` must be in the repository, to find the dependencies. */
export async function bundleInto(outDir: string, script: string): Promise<string> {
  const { build } = await import('tsdown');
  await build({
    config: false,
    cwd: root,
    entry: script,
    outDir,
    dts: false,
    deps: { onlyBundle: ['zod'] },
    // A script may change a global, such as the clock, before it imports the product.
    outputOptions: { strictExecutionOrder: true },
    checks: { pluginTimings: false },
    logLevel: 'warn',
  });
  return programIn(outDir, script);
}

function programIn(outDir: string, script: string): string {
  return join(outDir, `${parse(script).name}.mjs`);
}
