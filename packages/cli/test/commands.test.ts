import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createWorker, transactional } from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { memoryBroker } from 'quittance/testing';
import { afterAll, describe, expect, it, vi } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { quittance } from './terminal.ts';

vi.stubEnv('DATABASE_URL', undefined);
const folder = mkdtempSync(join(tmpdir(), 'quittance-cli-'));
afterAll(() => rmSync(folder, { recursive: true }));

function run(name: string, text: string, command = 'run') {
  writeFileSync(join(folder, name), text);
  return quittance(command, join(folder, name));
}

const oneLine = (words: string) => expect.stringMatching(new RegExp(`^quittance: .*${words}.*\n$`));

describe('the command line', () => {
  it('prints the version', async () => {
    expect(await quittance('--version')).toEqual({ code: 0, out: `${manifest.version}\n`, err: '' });
  });

  it.each([
    ['explian', 'Did you mean explain'],
    ['explain record-order', "argument 'key'"],
    ['migrate', 'Set DATABASE_URL'],
    ['migrate --data-dir a --database-url b', 'cannot be used with'],
  ])('exits with 2 on `%s`', async (line, words) => {
    expect(await quittance(...line.split(' '))).toEqual({ code: 2, out: '', err: expect.stringContaining(words) });
  });
});

describe('run', () => {
  // A stand-in, to show which object was run. A real worker is run from the installed package.
  const WORKER = "new (class { #m = 'it ran'; start() {} stop() {} async run() { throw new Error(this.#m); } })()";

  it.each([
    ['esm.ts', `enum Unerasable { A }\nconst worker: object = ${WORKER}; export default worker;`],
    ['awaits.mts', `export default await Promise.resolve(${WORKER});`],
    ['assigned.cts', `export = ${WORKER};`],
    ['esm.mjs', `export default ${WORKER};`],
    ['common.cjs', `module.exports = ${WORKER};`],
    ['compiled.js', `Object.defineProperty(exports, '__esModule', { value: true }); exports.default = ${WORKER};`],
    ['factory.ts', `export default async () => ${WORKER};`],
    ['factory.cjs', `module.exports = () => ${WORKER};`],
  ])('finds the worker in %s', async (name, text) => {
    expect(await run(name, text)).toEqual({ code: 1, out: '', err: 'quittance: it ran\n' });
  });

  it.each([
    ['named.ts', `export const worker = ${WORKER};`, 'does not export a worker by default'],
    ['broken.ts', 'export default {', 'Could not load .*broken.ts'],
    ['imports.ts', "import './absent.ts';", 'absent.ts'],
    ['makes-nothing.ts', 'export default async () => {};', 'or a function that returns one'],
    ['rejects.ts', "export default async () => { throw new Error('No secret.'); };", 'Could not load .*No secret'],
  ])('says in one line what is wrong with %s', async (name, text, words) => {
    expect(await run(name, text)).toEqual({ code: 1, out: '', err: oneLine(words) });
  });

  it('has the doctor end, having started nothing, where the file runs its worker itself', async () => {
    const source = memoryBroker().source('orders');
    const handler = transactional({ workflow: 'record', key: String, run() {} });
    const worker = createWorker({ ledger: pgliteLedger(), consumers: [{ source, handler }] });
    vi.stubGlobal('ownWorker', worker);
    const ended = await run('main.ts', 'await ownWorker.run();', 'doctor');
    expect(ended).toEqual({ code: 1, out: '', err: oneLine('runs a worker as it loads') });
    expect(worker.health().problems).toEqual(['The worker is not running.']);
  });

  it.each([
    [{ aborted: 0, unsettled: 0 }, 0],
    [{ aborted: 2, unsettled: 0 }, 4],
    [{ aborted: 0, unsettled: 1 }, 4],
  ])('after a stop that reports %j exits with %i', async (report, code) => {
    const text = `export default { start() {}, stop() {}, run: async () => (${JSON.stringify(report)}) };`;
    expect(await run(`stops-${report.aborted}-${report.unsettled}.ts`, text)).toMatchObject({ code });
  });

  it('applies decorators, with the types that Nest and TypeORM read from them', async () => {
    const text = `
      const seen: string[] = [];
      const mark = (name: string) => (): void => void seen.push(name);
      const metadata = (key: string, type: unknown) => mark(key + ' ' + [type].flat().map((each) => each?.name));
      class Stock {}
      export default () => {
        const before = Reflect.metadata;
        Reflect.metadata = metadata;
        @mark('class') class Order {
          @mark('column') id!: string;
          @mark('counter') count: number = 3;
          constructor(@mark('parameter') readonly stock: Stock) {}
          @mark('method') save() {}
        }
        Reflect.metadata = before;
        const { count, stock } = new Order('given');
        return { start() {}, stop() {}, async run() { throw new Error([...seen, count, stock].join('; ')); } };
      };`;
    const said = (await run('decorated.ts', text)).err.replace('quittance: ', '').trim().split('; ');
    const types = ['design:type String', 'design:type Number', 'design:paramtypes Stock'];
    const applied = ['class', 'column', 'counter', 'parameter', 'method'];
    expect(said).toEqual(expect.arrayContaining([...types, ...applied, '3', 'given']));
  });

  it('names a missing file', async () => {
    expect(await quittance('run', 'absent.ts')).toMatchObject({ code: 1, err: oneLine('"absent.ts" is not a file') });
  });
});

describe('migrate and explain', () => {
  it('prints SQL for the schema without a database', async () => {
    const printed = await quittance('migrate', '--print', '--schema', 'billing');
    expect(printed).toMatchObject({ code: 0, out: expect.stringMatching(/create schema .*billing/i) });
  });

  it('does not make a database out of a mistyped --data-dir', async () => {
    const dataDir = join(folder, 'typo');
    const result = await quittance('explain', 'record-order', 'a-1', '--data-dir', dataDir);
    expect(result).toMatchObject({ code: 1, err: oneLine('holds no database') });
    expect(existsSync(dataDir)).toBe(false);
  });

  it('explains what a worker did on the ledger that migrate made', async () => {
    const dataDir = join(folder, 'ledger');
    const where = ['--data-dir', dataDir, '--schema', 'billing'];
    expect(await quittance('migrate', ...where)).toMatchObject({ code: 0, err: '' });

    const ledger = pgliteLedger({ dataDir, schema: 'billing' });
    const broker = memoryBroker();
    const handler = transactional({
      workflow: 'record-order',
      key: () => 'a-1',
      tenant: () => 'acme',
      run: async (_, { tx }) => void (await tx.query('create table orders ()')),
    });
    const worker = createWorker({ ledger, consumers: [{ source: broker.source('orders'), handler }], logger: false });
    broker.send('orders', {});
    await worker.start();
    await broker.drained('orders');
    await worker.stop();
    await ledger.close();

    const explain = (...args: string[]) => quittance('explain', 'record-order', 'a-1', ...where, ...args);
    expect((await explain('--tenant', 'acme')).out).toContain('"a-1" of tenant "acme" produced effect evidence');
    const { out } = await explain('--tenant', 'acme', '--json');
    expect(JSON.parse(out)).toMatchObject({ state: 'acknowledged', statement: { unproven: [] } });
    expect(await explain()).toEqual({ code: 3, out: '', err: oneLine('no record of record-order "a-1"') });
  });
});
