import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { constants, getPriority, setPriority, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, inject, it } from 'vitest';
import { bystander, sessionsWaitingOn } from '../ledger/subject.ts';
import { install, outputOf, root } from './project.ts';
import { startIn, surroundings } from './test/surroundings.ts';

const BIN = 'node_modules/.bin/quittance';
const WORKER = 'src/worker.ts';

// The compilers and installs that this process starts must not make leases run out in the tests beside it.
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

const project = await mkdtemp(join(tmpdir(), 'quittance-nestjs-'));
const quittance = (env, ...args) => outputOf(project, process.execPath, [BIN, ...args], env);

beforeAll(async () => {
  const filter = (path) => !['node_modules', 'dist'].includes(basename(path));
  await cp(join(root, 'examples/nestjs'), project, { recursive: true, filter });
  await install(project, '--ignore-scripts', inject('tarball'));
  await outputOf(project, 'npm', ['run', 'build']);
}, 400_000);
afterAll(() => rm(project, { recursive: true }));

const orders = (product, length) => Array.from({ length }, (_, n) => ({ id: `${product}-${n}`, product, quantity: 1 }));

async function openShop() {
  const { database, queue, env } = await surroundings();
  await database.query(await readFile(join(project, 'schema.sql'), 'utf8'));
  await database.query("insert into products values ('tea', 100), ('jam', 100), ('oil', 100)");
  return {
    database,
    env,
    send: (list) => queue.send(list.map((order) => ({ body: Buffer.from(JSON.stringify(order)), headers: [] }))),
    placed: async () => (await database.query('select reference from orders')).map(({ reference }) => reference).sort(),
    /** Runs a consumer until `done`, and then stops it as a deploy would. */
    async consume(args, done = async () => (await queue.backlog()) === 0, whileStopping = () => {}) {
      const { child, printed, ended } = startIn(project, args, env);
      await expect.poll(async () => child.exitCode !== null || (await done())).toBe(true);
      expect(child.exitCode, printed.stdout + printed.stderr).toBeNull();
      child.kill('SIGTERM');
      await whileStopping();
      return { ...(await ended), ...printed };
    },
  };
}

it('moves a service with an inbox table over and back, with one effect for each message', async () => {
  const { database, env, send, placed, consume } = await openShop();
  // The shop does not know of figs yet, so their orders have to wait.
  const [known, figs] = [[...orders('tea', 6), ...orders('jam', 1), ...orders('oil', 20)], orders('fig', 3)];
  const ids = (list) => list.map(({ id }) => id).sort();
  await send([...known, ...figs, ...known, figs[0]]);

  // The lock holds the old consumer in the middle of the backlog until it has been told to stop.
  const lock = await bystander(database, "select from products where id = 'jam' for update");
  const isHeld = async () => (await sessionsWaitingOn(database, 'Lock')) > 0;
  await consume(['dist/legacy/main.js'], isHeld, () => lock.query('commit'));
  const before = (await placed()).length;
  expect(before).toBeGreaterThan(0);
  expect(before).toBeLessThan(known.length);

  await quittance(env, 'migrate');
  await quittance(env, 'import', 'place-order', '--query', 'select id from inbox', '--reason', 'Moving over');
  const { stdout, stderr } = await consume(['dist/main.js']);
  expect([await placed(), stderr]).toEqual([ids(known), '']);
  expect(stdout).toContain('[Quittance]');
  expect(await database.query('select from quittance.custody')).toHaveLength(4);

  const returned = await quittance(env, 'return', WORKER, '--reason', 'Moving back');
  expect(returned).toBe('4 messages returned, of 4 in custody.\n');
  await database.query("insert into products values ('fig', 100)");
  await send(known);
  await consume(['dist/legacy/main.js']);

  expect(await placed()).toEqual(ids([...known, ...figs]));
  const stock = await database.query('select stock from products order by id');
  expect(stock.map(({ stock }) => 100 - stock)).toEqual([3, 1, 20, 6]);
});

it('passes the crash explorer under Jest, with no server', async () => {
  const report = JSON.parse(await outputOf(project, 'npm', ['test', '--silent', '--', '--json']));
  expect(report).toMatchObject({ success: true, numPassedTests: 2 });
});

it('gives the command a worker from decorated TypeScript, which only run starts', async () => {
  const { env, send, placed, consume } = await openShop();
  await quittance(env, 'migrate');
  await send([...orders('tea', 2), ...orders('tea', 2)]);

  // The emulator's queue has no dead-letter queue, which is a weak link.
  const doctor = startIn(project, [BIN, 'doctor', WORKER, '--json'], env);
  expect(await doctor.ended).toMatchObject({ code: 5 });
  expect(JSON.stringify(JSON.parse(doctor.printed.stdout))).toContain('no-dead-letter-target');
  expect(await placed()).toEqual([]);

  const ran = await consume([BIN, 'run', WORKER]);
  expect(ran).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining('[Quittance]') });
  expect(await placed()).toEqual(['tea-0', 'tea-1']);
});
