import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import tsconfig from './tsconfig.json' with { type: 'json' };

export const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [path = '']]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(new URL(path, import.meta.url)),
}));

function project(test: TestProjectInlineConfiguration['test']): TestProjectInlineConfiguration {
  return {
    resolve: { alias },
    test: {
      env: {
        AWS_EC2_METADATA_DISABLED: 'true',
        AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
        METADATA_SERVER_DETECTION: 'none',
      },
      // Optimising PGlite's WebAssembly takes more work than a run gets back, and its queries make much garbage.
      execArgv: ['--liftoff-only', '--max-semi-space-size=64'],
      testTimeout: 60_000,
      hookTimeout: 60_000,
      expect: { requireAssertions: true, poll: { interval: 10, timeout: 20_000 } },
      ...test,
    },
  };
}

/** A process is reused only by files of one project that follow each other. */
class ByProject extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((a, b) => a.project.name.localeCompare(b.project.name));
  }
}

const setupFiles = ['packages/postgres/test/skip-initdb.ts'];

export default defineConfig({
  test: {
    globalSetup: 'packages/postgres/test/initdb-once.ts',
    // Most tests wait on timers, so the default of one fewer than the cores would leave a small machine half idle.
    maxWorkers: Math.max(3, availableParallelism()),
    sequence: { sequencer: ByProject },
    projects: [
      // The brokers' clients remember what they found in the environment, so each of these files gets a new process.
      project({ name: 'apart', include: ['adapters/*/test/**/*.test.ts'] }),
      // The harness's AsyncLocalStorage slows every promise of its process for good, so the simulator has its own.
      project({ name: 'simulator', include: ['simulator/test/*.test.ts'], setupFiles }),
      // Starting PGlite takes seconds, so these take turns in a few processes and share its engine there.
      project({
        name: 'together',
        include: ['{packages,examples}/*/test/**/*.test.ts', 'scripts/*.test.ts'],
        setupFiles,
        isolate: false,
      }),
    ],
  },
});
