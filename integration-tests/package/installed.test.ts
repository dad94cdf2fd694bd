import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { constants, getPriority, setPriority, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, inject, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { fullSize } from '../size.ts';
import { copyWithClient, createProject, outputOf, root } from './project.ts';
import { startIn, surroundings } from './test/surroundings.ts';

const BIN = 'node_modules/.bin/quittance';
const STRICT = ['--strict', '--target', 'es2023', '--module', 'nodenext', '--rewriteRelativeImportExtensions'];

const ADAPTERS = [
  ['sqs', '@aws-sdk/client-sqs'],
  ['pubsub', '@google-cloud/pubsub'],
  ['amqp', 'rhea'],
  ['kafka', 'kafkajs'],
  ['confluent', '@confluentinc/kafka-javascript'],
] as const;
const ORMS = [
  ['drizzle', 'drizzle-orm'],
  ['kysely', 'kysely'],
  ['knex', 'knex'],
  ['prisma', '@prisma/adapter-pg'],
  ['typeorm', 'typeorm'],
] as const;
const PEERS = [...ADAPTERS, ...ORMS, ['nestjs', '@nestjs/common'], ['nestjs', '@nestjs/core']] as const;
// The two Kafka drivers share code, and neither may need the other's client.
const INSTALLED = ADAPTERS.filter(([adapter]) => fullSize || ['sqs', 'kafka', 'confluent'].includes(adapter));
const CLIENTS = ADAPTERS.map(([, client]) => client);
const AS_COMMONJS = '--no-experimental-require-module';

// The compilers and installs that this process starts must not make leases run out in the tests beside it.
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

// `bare` has no broker's client. Beside it, each adapter has a project with its own client and no other.
const folder = await mkdtemp(join(tmpdir(), 'quittance-package-'));
const bare = join(folder, 'bare');
const project = join(folder, 'sqs');

const nodeIn = (cwd: string, args: string[], env?: object) => outputOf(cwd, process.execPath, args, env);
const tscIn = (cwd: string, ...args: string[]) =>
  nodeIn(cwd, ['node_modules/typescript/bin/tsc', '--skipDefaultLibCheck', ...STRICT, ...args]);
const node = (args: string[], env?: object) => nodeIn(project, args, env);
const tsc = (...args: string[]) => tscIn(project, ...args);

beforeAll(async () => {
  await mkdir(bare);
  await createProject(bare, inject('tarball'));
  await Promise.all(INSTALLED.map(([adapter, client]) => copyWithClient(bare, join(folder, adapter), client)));
  await tsc('--skipLibCheck', '--outDir', 'built', 'main.mts', 'main.cts');
}, 400_000);
afterAll(() => rm(folder, { recursive: true }));

const start = (args: string[], env: object) => startIn(project, args, env);

/** Has V8 list every script that a process loads, in whatever way. */
async function watchingScripts() {
  const coverage = await mkdtemp(join(folder, 'scripts-'));
  async function embeddedPostgres(): Promise<string[]> {
    const reports = await Promise.all((await readdir(coverage)).map((name) => readFile(join(coverage, name), 'utf8')));
    const urls: string[] = reports.flatMap((report) => JSON.parse(report).result.map(({ url }) => url));
    const ours = urls.filter((url) => url.startsWith('file:') && url.includes('/node_modules/quittance/'));
    expect(ours).not.toEqual([]);
    const texts = await Promise.all(ours.map((url) => readFile(fileURLToPath(url), 'utf8')));
    return [
      ...urls.filter((url) => url.includes('/@electric-sql/')),
      ...ours.filter((_, index) => texts[index]?.includes('@electric-sql/pglite')),
    ];
  }
  return { env: { NODE_V8_COVERAGE: coverage }, embeddedPostgres };
}

describe('the installed package', () => {
  it.each([
    ['import', ['built/main.mjs']],
    ['require', [AS_COMMONJS, 'built/main.cjs']],
    ['quittance run, from ESM TypeScript', [BIN, 'run', 'worker.mts']],
    ['quittance run, from CommonJS', [BIN, 'run', 'built/worker.cjs']],
  ])('records each order once through %s, loads no PGlite, and stops cleanly', async (_, args) => {
    const { database, queue, env } = await surroundings();
    await database.query(await readFile(new URL('../../examples/orders/schema.sql', import.meta.url), 'utf8'));
    await node([BIN, 'migrate'], env);
    await queue.send(
      ['a', 'a', 'b'].map((id) => ({ body: Buffer.from(JSON.stringify({ id, total: 5 })), headers: [] })),
    );

    const scripts = await watchingScripts();
    const { child, ended } = start(args, { ...env, ...scripts.env });
    await expect.poll(async () => child.exitCode !== null || (await queue.backlog()) === 0).toBe(true);
    child.kill('SIGTERM');

    expect(await ended).toEqual({ code: 0, stderr: '' });
    expect(await database.query('select id from orders order by id')).toEqual([{ id: 'a' }, { id: 'b' }]);
    expect(await node([BIN, 'explain', 'record-order', 'a'], env)).toContain('The broker then accepted');
    expect(await scripts.embeddedPostgres()).toEqual([]);
  });

  it("loads no PGlite for the example's worker", async () => {
    await cp(join(root, 'examples/orders/src'), join(project, 'example'), { recursive: true });
    const { database, env } = await surroundings();
    const urls = { RECEIPTS_QUEUE_URL: env.QUEUE_URL, PROVIDER_URL: env.AWS_ENDPOINT_URL };
    const scripts = await watchingScripts();
    await node([BIN, 'migrate', '--worker', 'example/worker.ts'], { ...env, ...urls, ...scripts.env });
    expect(await database.query('select from quittance.operations')).toEqual([]);
    expect(await scripts.embeddedPostgres()).toEqual([]);
  });

  it('is seen to load PGlite from quittance/pglite', async () => {
    const scripts = await watchingScripts();
    await node(['--input-type=module', '-e', "await import('quittance/pglite')"], scripts.env);
    expect(await scripts.embeddedPostgres()).not.toEqual([]);
  });

  it('refuses in one line to start on a database that was not migrated', async () => {
    const { env } = await surroundings();
    expect(await start([BIN, 'run', 'worker.mts'], env).ended).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^quittance: .*quittance migrate.*\[SCHEMA_TOO_OLD\]\n$/),
    });
  });

  it('prints a migration that the ledger takes for its own', async () => {
    const { database, env } = await surroundings();
    await database.query(await node([BIN, 'migrate', '--print']));
    expect(await start([BIN, 'explain', 'record-order', 'a'], env).ended).toMatchObject({ code: 3 });
  });

  it("types a handler's payload from its schema", async () => {
    const handler = await readFile(join(project, 'record-order.mts'), 'utf8');
    await writeFile(join(project, 'mistyped.mts'), handler.replace('=> order.id', '=> order.absent'));
    await expect(tsc('--noEmit', '--skipLibCheck', 'mistyped.mts')).rejects.toThrow("'absent' does not exist");
  });

  it('installs none of its peers', () => {
    const peers = PEERS.map(([, peer]) => peer);
    expect(peers.toSorted()).toEqual(Object.keys(manifest.peerDependencies).sort());
    const unwanted = [...peers, 'reflect-metadata', 'rxjs'];
    expect(unwanted.filter((name) => existsSync(join(bare, 'node_modules', name)))).toEqual([]);
  });

  it('has types that need nothing else installed, at every entry point that has no peer', async () => {
    const imports = Object.keys(manifest.exports)
      .filter((path) => path !== './package.json' && !PEERS.some(([name]) => path === `./${name}`))
      .map((path, index) => `export * as entry${index} from 'quittance${path.slice(1)}';\n`);
    expect(imports).not.toHaveLength(0);
    for (const file of ['all.mts', 'all.cts']) await writeFile(join(bare, file), imports.join(''));
    expect(await tscIn(bare, '--noEmit', 'all.mts', 'all.cts')).toBe('');
  });

  it.each([
    ['quittance', []],
    ['quittance/testing', ['pg']],
    ['quittance/postgres', ['pg']],
    // It writes values and reads rows with pg's own code.
    ['quittance/pglite', ['@electric-sql/pglite', 'pg']],
  ])('loads no client but its own from %s', async (entry, own: string[]) => {
    const loaded = await nodeIn(bare, ['-p', `require('${entry}'); Object.keys(require.cache).join()`]);
    const others = ['pg', '@electric-sql/pglite'].filter((name) => !own.includes(name));
    expect(others.filter((name) => loaded.includes(`/node_modules/${name}/`))).toEqual([]);
  });
});

describe.concurrent.each(INSTALLED)('quittance/%s', (adapter, client) => {
  const entry = `quittance/${adapter}`;

  it(`type-checks and loads through import and require, with only ${client}`, async ({ expect }) => {
    const own = join(folder, adapter);
    expect(CLIENTS.filter((name) => existsSync(join(own, 'node_modules', name)))).toEqual([client]);

    const program = `
      import type { Publisher, Source } from 'quittance';
      import { ${adapter}Publisher, ${adapter}Source } from '${entry}';
      const source: (options: never) => Source = ${adapter}Source;
      const publisher: (options: never) => Publisher = ${adapter}Publisher;
      console.log(typeof source, typeof publisher);`;
    for (const file of ['load.mts', 'load.cts']) await writeFile(join(own, file), program);
    await tscIn(own, 'load.mts', 'load.cts');

    expect(await nodeIn(own, ['load.mjs'])).toBe('function function\n');
    expect(await nodeIn(own, [AS_COMMONJS, 'load.cjs'])).toBe('function function\n');
  });

  it.for([
    ['import', ['--input-type=module', '-e', `import '${entry}'`]],
    ['require', [AS_COMMONJS, '-e', `require('${entry}')`]],
  ])(`names ${client} when it is missing, through %s`, async ([, args], { expect }) => {
    await expect(nodeIn(bare, args)).rejects.toThrow(new RegExp(`Cannot find (package|module) '${client}['/]`));
  });
});
