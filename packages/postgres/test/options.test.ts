import pg from 'pg';
import { postgresLedger } from 'quittance/postgres';
import { expect, it } from 'vitest';

const connectionString = 'postgres://user:hunter2@127.0.0.1:1/db';

it.each([
  [undefined, /connectionString is missing/],
  [{ connectionString: '' }, /connectionString is missing/],
  [{ connectionString: 'host=db password=hunter2' }, /connectionString is not a Postgres URL/],
  [{ connectionString: 'postgres://user:hunter2#@127.0.0.1/db' }, /percent-encode/],
  [{ connectionString: `${connectionString}?sslrootcert=missing.pem` }, /cannot be read \(missing.pem\)/],
  [{ connectionString, max: 0 }, /max \(0\)/],
  [{ connectionString, schema: 'x'.repeat(64) }, /schema .* 1 to 63 bytes/],
  [{ pool: new pg.Client() }, /pool must be a Pool/],
  [{ pool: new pg.Pool(), max: 3 }, /max has no effect beside pool/],
])('refuses unusable options by name, without the password (%#)', (options, message) => {
  const make = () => postgresLedger(options as never);
  expect(make).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringMatching(message) }));
  expect(make).not.toThrow(/hunter2/);
});
