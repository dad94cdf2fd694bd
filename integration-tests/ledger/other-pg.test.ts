// A user's pool comes from their own copy of pg. Each copy here is installed outside the repository.

import { EventEmitter } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { outputOf } from '../package/project.ts';
import { freshDatabase } from '../servers/index.ts';
import { benchIn, userPool } from './subject.ts';

/** Earlier releases cannot connect on Node 14 or later. */
const OLDEST = '8.0.3';

describe.each([OLDEST, manifest.dependencies.pg])("with a pool from the user's own pg %s", (version) => {
  let theirs: typeof pg;

  beforeAll(async () => {
    const folder = await mkdtemp(join(tmpdir(), 'quittance-pg-'));
    await outputOf(folder, 'npm', ['install', '--prefix', folder, '--prefer-offline', '--no-audit', `pg@${version}`]);
    theirs = createRequire(join(folder, 'app.js'))('pg');
    return () => rm(folder, { recursive: true });
  });

  async function started() {
    const database = await freshDatabase();
    const pool = new theirs.Pool({ connectionString: database.url, max: 1 }).on('error', () => {});
    onTestFinished(() => pool.end());
    return { pool, ...(await benchIn(database, { pool })) };
  }

  it('commits what a handler wrote, and reads its rows', async () => {
    const { admit, begin, orders } = await started();
    const owned = begin(await admit('a'));
    const reply = await owned.tx.query('insert into orders values ($1) returning id, 1 as n, now() as at', ['a']);
    expect(reply).toMatchObject({ rowCount: 1, rows: [{ id: 'a', n: 1, at: expect.any(Date) }] });
    await owned.commit();
    expect(await orders()).toEqual(['a']);
  });

  it.each([
    ['select 1 / 0', 'division by zero'],
    ['copy orders from stdin', 'cannot send data to COPY'],
  ])('commits nothing after `%s`, and leaves the connection in step', async (text, message) => {
    const { pool, admit, begin, orders } = await started();
    const owned = begin(await admit('a'));
    await owned.tx.query("insert into orders values ('a')");
    await expect(owned.tx.query(text)).rejects.toThrow(message);
    await expect(owned.commit()).rejects.toThrow();
    await owned.rollBack();
    const next = begin(await admit('b'));
    await next.tx.query("insert into orders values ('b')");
    await next.commit();
    expect(await orders()).toEqual(['b']);
    expect((await pool.query('select 2 as n')).rows).toEqual([{ n: 2 }]);
  });

  it('fails a statement whose connection is ended', async () => {
    const { admit, begin } = await started();
    const owned = begin(await admit('a'));
    await expect(owned.tx.query('select pg_terminate_backend(pg_backend_pid())')).rejects.toThrow(/terminat/);
    expect(owned.interrupted).toBe(true);
  });
});

describe('with a wrapper that hides the class of its clients', () => {
  async function wrapped(config: pg.PoolConfig) {
    const database = await freshDatabase();
    const inner = userPool({ connectionString: database.url, ...config });
    const pool = Object.assign(new EventEmitter(), {
      connect: inner.connect.bind(inner),
      options: { connectionString: database.url, max: 1 },
    });
    const { admit, begin } = await benchIn(database, { pool: pool as unknown as pg.Pool });
    return begin(await admit('a')).tx;
  }

  it("works if they are pg's", async () => {
    const tx = await wrapped({});
    expect((await tx.query('select 1 as n')).rows).toEqual([{ n: 1 }]);
  });

  it('refuses the first statement if they are not', async () => {
    const Client = Object.assign(class extends pg.Client {}, { Query: class {} });
    const tx = await wrapped({ Client });
    await expect(tx.query('select 1')).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});
