import manifest from './package.json' with { type: 'json' };

const SOURCE = '^(packages|adapters)/[^/]+/src/';
const installed = (...names) => `(^|/)node_modules/(${names.join('|')})/`;

/** Each package's folders from the top down, as ARCHITECTURE.md has them. A name may also be one file. */
const FLOORS = {
  core: [
    ['index.ts', 'internal.ts'],
    ['worker'],
    ['process', 'doctor'],
    ['config'],
    ['intake', 'reserve', 'run', 'settle'],
    ['custody', 'lease'],
    ['delivery', 'outbox', 'retention'],
    ['identify', 'ledger'],
    ['decode', 'handler', 'limits', 'observe'],
    ['options', 'explain'],
    ['privacy', 'time'],
    ['ports', 'errors.ts'],
  ],
  postgres: [
    ['index.ts', 'pglite.ts'],
    ['embedded-ledger.ts', 'sharded'],
    ['ledger.ts'],
    ['store.ts'],
    ['admin', 'transaction'],
    ['operations', 'calls', 'custody', 'outbox', 'retention'],
    ['rules', 'migrations', 'drivers'],
    ['database'],
  ],
};

/** A folder imports only itself and the floors below it. One that has no floor can neither import nor be imported. */
function floorRules([name, floors]) {
  const root = `^packages/${name}/src/`;
  const anyOf = (folders) => `${root}(${folders.join('|')})(/|$)`;
  return [
    { name: `${name}-folder-has-no-floor`, from: { path: root, pathNot: anyOf(floors.flat()) }, to: { path: root } },
    ...floors.flatMap((floor, index) =>
      floor.map((folder) => ({
        name: `${name}-floors`,
        from: { path: anyOf([folder]) },
        to: { path: root, pathNot: anyOf([folder, ...floors.slice(index + 1).flat()]) },
      })),
    ),
  ];
}

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: [
    { name: 'no-cycles', from: {}, to: { circular: true } },
    { name: 'imports-resolve', from: {}, to: { couldNotResolve: true } },
    ...Object.entries(FLOORS).flatMap(floorRules),
    {
      name: 'only-the-ledger-issues-receipts',
      from: { pathNot: '^packages/core/src/internal\\.ts$' },
      to: { path: '^packages/core/src/ports/ledger/issue-receipt\\.ts$' },
    },
    {
      name: 'inward-to-core',
      comment: 'A package imports only itself and the core. The command, which joins them, is the exception.',
      from: { path: '^((?:packages|adapters)/[^/]+)/src/', pathNot: '^(packages/(cli|testing)|adapters/confluent)/' },
      to: { path: '^(packages|adapters)/', pathNot: ['^$1/src/', '^packages/core/src/'] },
    },
    {
      name: 'confluent-adds-only-what-kafka-shares',
      comment: 'The two Kafka drivers must agree on ids, names and commits, so they share that code.',
      from: { path: '^adapters/confluent/src/' },
      to: {
        path: '^(packages|adapters)/',
        pathNot: ['^(adapters/confluent|packages/core)/src/', '^adapters/kafka/src/internal\\.ts$'],
      },
    },
    {
      name: 'testing-adds-only-the-embedded-ledger',
      comment: "The harness runs users' handlers on the real SQL, so it may also import quittance/pglite.",
      from: { path: '^packages/testing/src/' },
      to: {
        path: '^(packages|adapters)/',
        pathNot: ['^packages/(testing|core)/src/', '^packages/postgres/src/pglite\\.ts$'],
      },
    },
    {
      name: 'core-by-its-entry-points',
      from: { path: SOURCE, pathNot: '^packages/core/' },
      to: { path: '^packages/core/', pathNot: '^packages/core/src/(index|internal)\\.ts$' },
    },
    {
      name: 'core-has-no-client',
      comment: 'The core reaches SQL and brokers only through its ports.',
      from: { path: '^packages/core/src/' },
      to: { path: 'node_modules/', pathNot: installed('pino', '@opentelemetry/api', '@standard-schema/spec') },
    },
    {
      name: 'peers-stay-in-adapters-and-orms',
      from: { path: '^packages/[^/]+/src/', pathNot: '^packages/(orms|nestjs)/' },
      to: { path: installed(...Object.keys(manifest.peerDependencies)) },
    },
    {
      name: 'sql-clients-stay-in-the-ledger',
      from: { path: SOURCE, pathNot: '^packages/postgres/' },
      to: { path: installed('pg', 'pg-connection-string', '@types/pg', '@electric-sql/pglite') },
    },
    {
      name: 'command-names-no-broker',
      from: { path: '^packages/cli/src/' },
      to: { path: '^adapters/' },
    },
    {
      name: 'source-imports-nothing-unpublished',
      from: { path: SOURCE },
      to: { path: ['^(examples|integration-tests|scripts)/', '^(packages|adapters)/[^/]+/test/'] },
    },
  ].map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    // It is installed on its own, so its imports do not resolve from here.
    exclude: { path: '^examples/nestjs/' },
    doNotFollow: { path: 'node_modules' },
    tsConfig: { fileName: 'tsconfig.json' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
