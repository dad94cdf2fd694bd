import { createWorker, skipped, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { ledgerFor, plainRole, userPool } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

const setTenant = async ({ tx, tenant }, next) => {
  await tx?.query("select set_config('app.tenant', $1, true)", [tenant ?? '']);
  return next();
};

async function handle(options, messages) {
  const database = await freshDatabase();
  const role = await plainRole(database);
  await database.query(`
    grant create on database ${new URL(database.url).pathname.slice(1)} to ${role.name};
    create table notes (tenant text not null, id text not null);
    insert into notes values ('acme', 'old'), ('zenith', 'old');
    alter table notes enable row level security;
    create policy own on notes using (tenant = current_setting('app.tenant', true));
    grant select, insert on notes to ${role.name}`);
  const pool = userPool({ connectionString: role.url });
  const ledger = ledgerFor({ pool });
  const broker = memoryBroker();
  const names = { workflow: 'w', key: ({ id }) => id, tenant: ({ tenant }) => tenant };
  const handler = transactional({ ...names, retry: { attempts: 1 }, ...options });
  const consumers = [{ source: broker.source('notes'), handler }];
  const worker = createWorker({ ledger, consumers, middleware: [setTenant], migrate: true, logger: false });
  onTestFinished(() => worker.stop());
  for (const message of messages) broker.send('notes', message);
  await worker.start();
  await broker.drained('notes');
  await worker.stop();
  return {
    pool,
    evidence: (tenant, key) => ledger.inspect({ workflow: 'w', tenant, key }),
    rows: (await database.query("select tenant || ' ' || id as row from notes where id <> 'old' order by 1")).map(
      ({ row }) => row,
    ),
  };
}

const insert = (tx, { tenant, id }) => tx.query('insert into notes values ($1, $2)', [tenant, id]);
const MIXED = ['a', 'b', 'c', 'd'].map((id, n) => ({ id, tenant: n % 2 ? 'zenith' : 'acme' }));

it("keeps each handler to its tenant's rows, and leaves no tenant on a connection", async () => {
  const strangers = [];
  const run = async (note, { tx }) => {
    const { rows } = await tx.query('select distinct tenant from notes');
    strangers.push(rows.map(({ tenant }) => tenant !== note.tenant));
    if (note.id === 'd') return skipped('Nothing to do.');
    await insert(tx, note.id === 'c' ? { ...note, tenant: 'zenith' } : note);
  };
  const { rows, evidence, pool } = await handle({ run }, MIXED);

  expect([rows, strangers]).toEqual([['acme a', 'zenith b'], MIXED.map(() => [false])]);
  expect((await evidence('acme', 'c')).reason).toContain('row-level security');
  expect((await evidence('zenith', 'd')).state).toBe('acknowledged');
  const left = await Promise.all(Array.from({ length: pool.totalCount }, () => pool.query('select from notes')));
  expect(new Set(left.map(({ rowCount }) => rowCount))).toEqual(new Set([0]));
});

it('halves a batch of mixed tenants until the policy lets each part write', async () => {
  const sizes = [];
  const runBatch = async (notes, { tx }) => {
    sizes.push(notes.length);
    for (const note of notes) await insert(tx, note);
  };
  const { rows } = await handle({ runBatch }, MIXED);
  expect(rows).toEqual(['acme a', 'acme c', 'zenith b', 'zenith d']);
  expect(Math.max(...sizes)).toBeGreaterThan(1);
});
