import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { inspect } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { migrationSql } from '../../packages/postgres/src/migrations/index.ts';
import { faultProxy } from '../faults/fault-proxy.ts';
import { freshDatabase } from '../servers/index.ts';
import { ledgerFor, plainRole, userPool } from './subject.ts';

const open = (connectionString: string) => ledgerFor({ connectionString })['~store'].open({ migrate: false });
const failure = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

it('migrates once when ten start together', async () => {
  const database = await freshDatabase();
  const name = new URL(database.url).pathname.slice(1);
  await database.query(`alter database ${name} set default_transaction_isolation = serializable`);
  await Promise.all(Array.from({ length: 10 }, () => ledgerFor({ connectionString: database.url }).migrate()));
  expect(await database.query('select version from quittance.migrations order by 1')).toEqual(
    [1, 2, 3, 4, 5].map((version) => ({ version })),
  );
});

it('accepts the schema that the printed script made, however often it ran', async () => {
  const database = await freshDatabase();
  for (const _ of [1, 2]) await database.query(migrationSql('quittance'));
  expect((await open(database.url)).durability).toMatch(/flushed to disk; no synchronous standby/);
});

it('migrates into a schema that was made for it, and names the privilege where there is none', async () => {
  const database = await freshDatabase();
  const role = await plainRole(database);
  const ledger = ledgerFor({ connectionString: role.url });
  await expect(ledger.migrate()).rejects.toMatchObject(failure('LEDGER_MISCONFIGURED', /lacks a privilege/));
  await database.query(`create schema quittance authorization ${role.name}`);
  await ledger.migrate();
  expect(await ledger.custody()).toEqual([]);
});

it('refuses a schema that is too old or too new, with the command that mends it', async () => {
  const database = await freshDatabase();
  const ledger = ledgerFor({ connectionString: database.url, schema: 'books' });
  const operation = { workflow: 'w', key: 'k' };
  const calls = [
    () => ledger['~store'].open({ migrate: false }),
    () => ledger.inspect(operation),
    () => ledger.custody(),
    () => ledger.redrive(operation, { by: 'ann', reason: 'fixed' }),
  ];
  for (const call of calls) {
    await expect(call()).rejects.toMatchObject(failure('SCHEMA_TOO_OLD', /`quittance migrate --schema books`/));
  }
  await ledger.migrate();
  await database.query('insert into books.migrations values (999)');
  for (const call of [...calls, ledger.migrate]) {
    await expect(call()).rejects.toMatchObject(failure('SCHEMA_TOO_NEW', /Upgrade the package/));
  }
});

it('names the setting, and never the password, for a wrong address, user or database', async () => {
  const database = await freshDatabase();
  const closed = await faultProxy(database);
  await closed.refuse();
  for (const [wrong, expected] of [
    [{ port: closed.port }, failure('LEDGER_UNAVAILABLE', /ECONNREFUSED.*connectionString/)],
    [{ username: 'nobody' }, failure('LEDGER_MISCONFIGURED', /refused the login.*connectionString/)],
    [{ pathname: 'missing' }, failure('LEDGER_MISCONFIGURED', /no such database.*connectionString/)],
  ]) {
    const error = await open(Object.assign(new URL(database.url), { password: 'hunter2' }, wrong).href).catch((e) => e);
    expect(error).toMatchObject(expected);
    expect(inspect(error)).not.toContain('hunter2');
  }
});

it('refuses a database that is not UTF-8, or is read-only', async () => {
  const database = await freshDatabase();
  const name = new URL(database.url).pathname.slice(1);
  await database.query(`create database ${name}_latin template template0 encoding 'LATIN1' locale 'C'`);
  onTestFinished(async () => void (await database.query(`drop database ${name}_latin with (force)`)));
  await expect(ledgerFor({ connectionString: `${database.url}_latin` }).migrate()).rejects.toThrow(/encoding LATIN1/);
  await database.query(`alter database ${name}_latin set default_transaction_read_only = on`);
  await expect(open(`${database.url}_latin`)).rejects.toThrow(/is read-only/);
});

/** Scripted, because the local Postgres trusts everyone: it sends these authentication requests, then hangs up. */
async function passwordPrompt(...requests: string[]) {
  const heard = { text: '', closed: false };
  const server = createServer((socket) => {
    socket.on('data', (data) => {
      heard.text += data;
      const request = requests.shift();
      if (request === undefined) socket.end();
      else socket.write(`R\0\0\0${String.fromCharCode(request.length + 4)}${request}`);
    });
    socket.on('error', () => {}).on('close', () => Object.assign(heard, { closed: true }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { heard, port: (server.address() as AddressInfo).port };
}

it("logs in with the password that the user's pool hides", async () => {
  const { heard, port } = await passwordPrompt('\0\0\0\x03');
  const pool = userPool({ host: '127.0.0.1', port, user: 'ann', password: 'hunter2' });
  await expect(ledgerFor({ pool }).migrate()).rejects.toThrow(/postgresLedger's pool/);
  expect(heard.text).toContain('hunter2');
});

it('says that the password is missing, and leaves no socket to keep the process alive', async () => {
  const { heard, port } = await passwordPrompt('\0\0\0\x0aSCRAM-SHA-256\0\0', '\0\0\0\x0br=x,s=eA==,i=1');
  await expect(open(`postgres://ann@127.0.0.1:${port}/db`)).rejects.toThrow(/password must be.*connectionString/);
  await expect.poll(() => heard.closed).toBe(true);
});
