import { execFileSync } from 'node:child_process';
import { chown, writeFile } from 'node:fs/promises';
import { connect, Socket } from 'node:net';
import { join } from 'node:path';
import { createWorker, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { expect, it, onTestFinished } from 'vitest';
import { fileOf, quittance } from '../../packages/cli/test/terminal.ts';
import { user } from '../servers/catalogue/postgres.ts';
import { databaseAt, freshDatabase, nativeServer } from '../servers/index.ts';
import { ledgerFor, userPool } from './subject.ts';

function certificate() {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test
    -addext subjectAltName=IP:127.0.0.1`;
  const pem = execFileSync('openssl', request.split(/\s+/), { encoding: 'utf8', stdio: 'pipe' });
  return pem.split(/(?=-----BEGIN CERTIFICATE)/);
}

/** A server that takes the user `ann` only over TLS, and with her password. */
async function tlsPostgres() {
  const server = await nativeServer('postgres');
  const admin = databaseAt(server, 'postgres');
  const [{ data_directory: directory }] = await admin.query('show data_directory');
  const [key, ca] = certificate();
  const hba = 'host all postgres 127.0.0.1/32 trust\nhostssl all ann 127.0.0.1/32 scram-sha-256\n';
  for (const [name, text] of Object.entries({ 'server.key': key, 'server.crt': ca, 'pg_hba.conf': hba })) {
    await writeFile(join(directory, name), text, { mode: 0o600 });
    if (user) await chown(join(directory, name), user.uid, user.gid);
  }
  await admin.query("create role ann login superuser password 'token'");
  await admin.query('alter system set ssl = on');
  await admin.query('select pg_reload_conf()');
  await expect.poll(() => admin.query('show ssl')).toEqual([{ ssl: 'on' }]);
  return { ca, url: (login, query) => `postgres://${login}@${server.host}:${server.port}/postgres?${query}` };
}

/** Takes one message through a worker, and so through the handlers' pool and the ledger's. */
async function handleOne(options, text = 'select 1') {
  const broker = memoryBroker();
  const results = [];
  const handler = transactional({
    workflow: 'record',
    key: () => crypto.randomUUID(),
    run: async (_, { tx }) => void results.push(...(await tx.query(text)).rows),
  });
  const consumers = [{ source: broker.source('orders'), handler }];
  const worker = createWorker({ ledger: ledgerFor(options), migrate: true, logger: false, consumers });
  onTestFinished(async () => void (await worker.stop()));
  await worker.start();
  broker.send('orders', {});
  await broker.drained('orders');
  await worker.stop();
  return results;
}

it('uses the CA and the password that are given beside a URL, and checks the certificate', async () => {
  const { ca, url } = await tlsPostgres();
  const encrypted = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()';
  const password = async () => 'token';
  for (const options of [
    { connectionString: url('ann:token', 'sslmode=require'), ssl: { ca } },
    { connectionString: url('ann', 'sslmode=verify-full&channel_binding=require'), ssl: { ca }, password },
    { connectionString: url('ann:expired', `sslrootcert=${fileOf('ca.pem', ca)}`), password },
  ]) {
    expect(await handleOne(options, encrypted)).toEqual([{ ssl: true }]);
  }

  const [, otherCa] = certificate();
  for (const [query, ssl] of [
    ['sslmode=require', undefined],
    ['sslmode=require', { ca: otherCa }],
    ['sslmode=no-verify', { ca: otherCa }],
    ['uselibpqcompat=true&sslmode=require', { ca: otherCa }],
    ['sslmode=verify-full', { rejectUnauthorized: false }],
    ['sslrootcert=system', undefined],
  ]) {
    const ledger = ledgerFor({ connectionString: url('ann:token', query), ssl });
    await expect(ledger.migrate(), query).rejects.toThrow(/self.signed certificate.*ssl\.ca or sslrootcert/);
  }

  const withFile = url('ann:token', `sslmode=verify-full&sslrootcert=${fileOf('ca.pem', ca)}`);
  expect(await quittance('migrate', '--database-url', withFile)).toMatchObject({ code: 0, err: '' });
});

// The connector itself needs Google's API. Like its socket, this one is already connecting, and ignores `connect`.
it.each(['options', 'a pool'])(
  "connects through a stream such as the Cloud SQL connector's, given in %s",
  async (way) => {
    const { host, port, url } = await freshDatabase();
    function stream() {
      const socket = connect(port, host);
      return Object.assign(socket, { connect: () => socket });
    }
    const options = { stream, user: 'postgres', database: new URL(url).pathname.slice(1) };
    const rows = await handleOne(
      way === 'options' ? options : { pool: userPool(options) },
      'select current_database() as name',
    );
    expect(rows).toEqual([{ name: options.database }]);
  },
);

// No RDS Proxy runs here. These are the statements on which AWS says that it pins a connection, apart from SET LOCAL.
it("sends nothing on a handler's connection that would outlast its transaction", async () => {
  const { url } = await freshDatabase();
  const sent = new Map();
  class Recording extends Socket {
    _write(chunk, encoding, done) {
      sent.set(this, (sent.get(this) ?? '') + chunk);
      super._write(chunk, encoding, done);
    }
  }
  await handleOne({ connectionString: url, stream: () => new Recording() }, "select 'of the handler'");
  const text = [...sent.values()].find((each) => each.includes('of the handler'));
  expect(text).toMatch(/begin.*set local.*commit/s);
  expect(text).not.toMatch(
    /set_config|\0set (?!local)|\0prepare |quittance_[0-9a-f]{32}|nextval|pg_advisory_lock|\0listen /i,
  );
});
