import pg from 'pg';
import { postgresLedger } from 'quittance/postgres';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { pgSettings } from '../src/drivers/pg-options.ts';

const connectionString = 'postgres://user:hunter2@127.0.0.1:1/db';

it.each([
  [undefined, /connectionString is missing/],
  [{ connectionString: '' }, /connectionString is missing/],
  [{ connectionString: 'host=db password=hunter2' }, /connectionString is not a Postgres URL/],
  [{ connectionString: 'postgres://user:hunter2#@127.0.0.1/db' }, /percent-encode/],
  [{ connectionString: `${connectionString}?sslrootcert=missing.pem` }, /cannot be read \(missing.pem\)/],

  [{ connectionString: `${connectionString}?uselibpqcompat=true&sslmode=verify-ca` }, /verify-ca and no CA/],
  [{ connectionString: 'postgres://u:hunter2@a,b/db?target_session_attrs=standby' }, /Set it to read-write/],
  [{ connectionString: 'postgres://u:hunter2@a,b:99999/db' }, /host 2 .* port is not valid/],
  [{ connectionString: 'postgres://u:hunter2@a,,b/db' }, /cannot be read/],
  [{ host: 'a,b,c', port: '1,2' }, /3 hosts and 2 ports/],
  [{ stream: {} }, /stream must be a function/],
  [{ pool: new pg.Pool({ connectionString: 'postgres://u:hunter2@a:1,b:2/db' }) }, /pool names several hosts/],
  [{ connectionString, max: 0 }, /max \(0\)/],
  [{ connectionString, schema: 'x'.repeat(64) }, /schema .* 1 to 63 bytes/],
  [{ pool: new pg.Client() }, /pool must be a Pool/],
  [{ pool: new pg.Pool(), max: 3 }, /max has no effect beside pool/],
])('refuses unusable options by name, without the password (%#)', (options, message) => {
  const make = () => postgresLedger(options as never);
  expect(make).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringMatching(message) }));
  expect(make).not.toThrow(/hunter2/);
});

// Only options are read below. No connection is made.
function read(options) {
  const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  const { hosts } = pgSettings(options);
  const warnings = emitWarning.mock.calls
    .map(([text]) => String(text))
    .filter((text) => text.startsWith('postgresLedger'));
  return { hosts, warnings };
}

describe('a URL', () => {
  it.each([
    ['u:p@a:1,b:2/db', ['a 1', 'b 2']],
    ['u:p,@@a,b:2/db?target_session_attrs=read-write', ['a undefined', 'b 2']],
    ['[::1]:1,%2Frun%2Fpg/db', ['::1 1', '/run/pg undefined']],
    ['u:p@/db?host=a,b&port=7', ['a 7', 'b 7']],
    ['u:p,q@a:1/db,2', ['a 1']],
    ['u:p@/db?host=/cloudsql/shop:europe-west1:orders', ['/cloudsql/shop:europe-west1:orders undefined']],
  ])('%s names %j', (url, expected) => {
    const { hosts } = read({ connectionString: `postgres://${url}` });
    expect(hosts.map(({ host, port }) => `${host} ${port}`)).toEqual(expected);
  });

  it('is filled in by the options beside it, and sets none of the pool', () => {
    const options = { port: 6432, user: 'ann', password: 'hunter2', database: 'shop' };
    const { hosts, warnings } = read({
      connectionString: 'postgres://db?idleTimeoutMillis=1&options=-cx%3D1',
      ...options,
    });
    expect(hosts).toEqual([{ ...options, host: 'db', options: '-cx=1', enableChannelBinding: false }]);
    expect(warnings).toEqual([]);
  });

  it('holds against an option that differs, with a warning that quotes neither', () => {
    const { hosts, warnings } = read({ connectionString, port: 1, database: 'other', password: 'hunter3' });
    expect(hosts).toMatchObject([{ database: 'db', password: 'hunter2' }]);
    expect(warnings).toEqual([
      expect.stringContaining('database has no effect'),
      expect.stringContaining('password has no'),
    ]);
    expect(warnings.join()).not.toContain('hunter');
  });

  const [ca, unchecked, chainOnly] = ['ca', { rejectUnauthorized: false }, expect.any(Function)];
  it.each([
    ['sslmode=require', { ca }, { ca }, undefined],
    ['ssl=true', { ca }, { ca }, undefined],
    ['sslmode=require', true, {}, undefined],
    ['sslmode=require', unchecked, unchecked, undefined],
    ['sslmode=require', false, {}, /ssl: false has no effect/],
    ['sslmode=verify-full', unchecked, { rejectUnauthorized: true }, /rejectUnauthorized has no effect/],
    ['sslmode=no-verify', { ca }, { ca, rejectUnauthorized: true }, undefined],
    ['sslmode=no-verify', undefined, unchecked, undefined],
    ['sslmode=disable', undefined, false, undefined],
    ['sslmode=disable', { ca }, false, /ssl has no effect/],
    [
      'uselibpqcompat=true&sslmode=verify-ca',
      { ca },
      { ca, rejectUnauthorized: true, checkServerIdentity: chainOnly },
      undefined,
    ],
    ['uselibpqcompat=true&sslmode=require&sslrootcert=system', undefined, {}, undefined],
    ['sslmode=verify-full&sslcrl=revoked.pem', undefined, {}, /sslcrl .* has no effect/],
  ])('with %s and ssl %j gives %j', (query, ssl, expected, warning) => {
    const { hosts, warnings } = read({ connectionString: `${connectionString}?${query}`, ssl });
    expect(hosts[0].ssl).toEqual(expected);
    expect(warnings).toEqual(warning ? [expect.stringMatching(warning)] : []);
  });

  it('keeps a client key that pg has hidden', () => {
    const ssl = { key: 'key', cert: 'cert' };
    new pg.Pool({ ssl });
    expect(read({ connectionString: `${connectionString}?sslmode=require`, ssl }).hosts[0].ssl).toEqual({
      key: 'key',
      cert: 'cert',
    });
  });
});

it("names each option of the user's pool that pg drops, and connects as that pool does", () => {
  const url = 'postgres://ann@127.0.0.1:1/db?sslmode=verify-full';
  const { hosts, warnings } = read({
    pool: new pg.Pool({ connectionString: url, user: 'ann', ssl: { ca: 'ca' }, password: () => 'token' }),
  });
  expect(warnings).toEqual([expect.stringContaining("pool's password"), expect.stringContaining("pool's ssl")]);
  expect(hosts).toMatchObject([{ connectionString: url }]);
});
