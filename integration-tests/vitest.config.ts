import { defaultExclude, defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';
import { alias } from '../vitest.config.ts';
import { adapterNames } from './brokers/index.ts';
import { fullSize } from './size.ts';

type Options = TestProjectInlineConfiguration['test'];

declare module 'vitest' {
  interface ProvidedContext {
    /** In a file that runs once for each adapter, whose turn it is. */
    adapter: string;
  }
}

const demo = 'demo/brokers.test.ts';
const conformance = 'conformance/*.test.ts';
const installed = 'package/*.test.ts';
const faultRun = 'survival/fault-run.test.ts';
const citus = 'citus/{cluster,fault-run}.test.ts';
const matrix = 'matrix/*.test.ts';

/** Where a test costs a minute or two for each broker. The conformance suite and the matrix always cover them all. */
const sample = fullSize ? adapterNames() : ['sqs'];

function project(options: Options): TestProjectInlineConfiguration {
  return {
    resolve: { alias },
    test: {
      env: {
        AWS_EC2_METADATA_DISABLED: 'true',
        AWS_ACCESS_KEY_ID: 'test',
        AWS_SECRET_ACCESS_KEY: 'test',
        AWS_REGION: 'us-east-1',
        AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
        METADATA_SERVER_DETECTION: 'none',
      },
      // Conformance checks mostly wait.
      maxConcurrency: 12,
      // Long enough for the first test that asks for a server to install it.
      testTimeout: 180_000,
      hookTimeout: 180_000,
      expect: { requireAssertions: true, poll: { interval: 50, timeout: 60_000 } },
      ...options,
    },
  };
}

/** A project for each adapter, so that one broker's waits can be filled with another's work. */
function perAdapter(
  name: string,
  options: Options,
  adapters: string[] = adapterNames(),
): TestProjectInlineConfiguration[] {
  return adapters.map((adapter) => project({ ...options, name: `${name} ${adapter}`, provide: { adapter } }));
}

/**
 * The groups run one after another, and the projects of a group start in the order of their names. Those after the
 * first are kept apart because they fill two cores, and would make leases run out in other tests. The time limit only
 * ends a hang: a busy machine can make them several times slower.
 */
const first = { maxWorkers: 3, sequence: { groupOrder: 1 }, testTimeout: 420_000 };
const second = { maxWorkers: 2, sequence: { groupOrder: 2 }, testTimeout: 420_000 };
const third = { maxWorkers: 1, sequence: { groupOrder: 3 }, testTimeout: 420_000 };

export default defineConfig({
  root: import.meta.dirname,
  resolve: { alias },
  test: {
    globalSetup: ['servers/global-setup.ts', 'workers/global-setup.ts'],
    projects: [
      ...perAdapter('demo', { ...first, include: [demo] }, sample),
      project({
        ...first,
        name: 'main',
        include: ['**/*.test.ts'],
        exclude: [...defaultExclude, demo, conformance, installed, faultRun, matrix, citus],
      }),
      // One file at a time, since they share a cluster and one of them kills a node.
      ...(process.env.QUITTANCE_CITUS ? [project({ ...third, name: 'citus', include: [citus] })] : []),
      project({ ...first, name: 'built package', include: [installed], globalSetup: 'package/pack.ts' }),
      ...perAdapter('conformance', { ...first, include: [conformance] }),
      ...perAdapter('fault run', { ...second, include: [faultRun] }, [...new Set([...sample, 'confluent'])]),
      project({ ...third, name: 'matrix', include: [matrix] }),
    ],
  },
});
