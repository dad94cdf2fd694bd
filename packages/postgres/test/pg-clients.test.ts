import { createRequire } from 'node:module';
import pg from 'pg';
import { postgresLedger } from 'quittance/postgres';
import { expect, it } from 'vitest';

const connectionString = 'postgres://127.0.0.1:1/db';

/** Has the real query class of pg.native, whose client cannot be loaded without a compiled addon. */
class NativeClient extends pg.Client {
  static Query = createRequire(import.meta.url)('pg/lib/native/query.js');
}

/** As pg.native.Pool does, this takes its client class apart from its options. */
const BasePool = Object.getPrototypeOf(pg.Pool);

it.each([
  ['a pool of pg.native', { pool: new BasePool({ connectionString }, NativeClient) }],
  ["a pool's Client option", { pool: new pg.Pool({ connectionString, Client: NativeClient }) }],
  ["the ledger's Client option", { connectionString, Client: NativeClient }],
])('refuses pg-native at once, in %s', (_, options) => {
  const message = expect.stringMatching(/pg-native is not supported.*Pass a plain pg\.Pool/);
  expect(() => postgresLedger(options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message }));
});

it("accepts a subclass of pg's client", async () => {
  const pool = new pg.Pool({ connectionString, Client: class extends pg.Client {} });
  await expect(postgresLedger({ pool }).close()).resolves.toBeUndefined();
});
