import { once } from 'node:events';
import { get } from 'node:http';
import { startConsole } from '@quittance/console';
import { describe, expect, it } from 'vitest';
import { freshLedger } from '../../postgres/test/fresh-ledger.ts';
import { shopAfter } from './troubles.ts';
import { cookieOf, DECISION, visit } from './visitor.ts';

const TOKEN = 'sixteen-letters!';
const PAUSE = '/pause?workflow=record';
const pausesIn = async (ledger) => (await ledger.status()).pauses;

describe('signing in', () => {
  it('trades the token for a cookie that scripts cannot read, and takes it out of the address', async () => {
    const { ask, url, loginUrl } = await visit(await freshLedger(), { token: TOKEN });
    expect(new URL(url).hostname).toBe('127.0.0.1');
    for (const answer of [
      await ask(loginUrl),
      await ask('/sign-in', { origin: new URL(url).origin }, { token: TOKEN }),
    ]) {
      expect([answer.status, answer.headers.get('location')]).toEqual([303, '/']);
      expect(answer.headers.get('set-cookie')).toMatch(/; HttpOnly; SameSite=Lax/);
      expect(cookieOf(answer)).not.toContain(TOKEN);
      expect((await ask('/', { cookie: `other=1; ${cookieOf(answer)}` })).status).toBe(200);
    }
  });

  it("leads on to one of the console's own pages, and nowhere else", async () => {
    const { ask, origin } = await visit(await freshLedger(), { token: TOKEN });
    const after = async (next) => (await ask('/sign-in', { origin }, { token: TOKEN, next })).headers.get('location');
    expect(await after('/message?id=7')).toBe('/message?id=7');
    for (const next of [
      '//elsewhere.example',
      'https://elsewhere.example/x',
      '/\\elsewhere.example',
      '/.//elsewhere.example',
      'http://',
    ])
      expect(await after(next), next).toBe('/');
    expect((await ask(`/waiting?cause=conflict&token=${TOKEN}`)).headers.get('location')).toBe(
      '/waiting?cause=conflict',
    );
  });

  it('is refused with a wrong or empty token', async () => {
    const { ask, origin } = await visit(await freshLedger(), { token: TOKEN });
    for (const answer of [await ask('/?token=wrong'), await ask('/sign-in', { origin }, { token: '' })])
      expect([answer.status, cookieOf(answer)]).toEqual([401, undefined]);
  });

  it('is asked for by every page and decision, whatever other cookie is held', async () => {
    const { ledger } = await shopAfter({ id: 'a' });
    const [{ ask, origin, cookie }, another] = [await visit(ledger), await visit(ledger)];
    for (const headers of [{}, { cookie: another.cookie }, { cookie: cookie.replace(/=.*/, '=guess') }]) {
      for (const path of ['/', '/waiting', '/operations', '/operation', '/message'])
        expect(await ask(path, headers)).toMatchObject({ status: 401, buttons: ['Sign in'] });
      expect((await ask(PAUSE, { ...headers, origin }, DECISION)).status).toBe(401);
    }
    expect(await pausesIn(ledger)).toEqual([]);
  });

  it('cannot be set up with a short token', async () => {
    const starting = startConsole({ ledger: await freshLedger(), by: 'on-call', token: TOKEN.slice(1) });
    await expect(starting).rejects.toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('16') });
  });
});

it('answers only to the names of loopback and to those it was given', async () => {
  const { loginUrl } = await visit(await freshLedger(), { allowedHosts: ['Ops.example:8443'] });
  // `fetch` sets the Host header itself.
  async function statusAs(host: string) {
    const [response] = await once(get(loginUrl, { headers: { host } }), 'response');
    return response.resume().statusCode;
  }
  for (const host of ['localhost:4780', '[::1]:4780', 'ops.EXAMPLE']) expect(await statusAs(host), host).toBe(303);
  for (const host of ['elsewhere.example', 'localhost.example']) expect(await statusAs(host), host).toBe(403);
});

it("takes a form only from the console's own pages", async () => {
  const { ledger } = await shopAfter({ id: 'a' });
  const { ask, cookie, origin } = await visit(ledger);
  for (const from of [{}, { origin: 'null' }, { origin: 'http://127.0.0.1:1' }, { origin: `${origin}.example` }])
    expect((await ask(PAUSE, { cookie, ...from }, DECISION)).status).toBe(403);
  expect((await ask('/', { cookie, origin: 'http://elsewhere.example' })).status).toBe(403);
  expect(await pausesIn(ledger)).toEqual([]);

  for (const own of [origin, origin.replace('http:', 'https:')])
    expect((await ask(PAUSE, { cookie, origin: own }, DECISION)).status).toBe(303);
  expect(await pausesIn(ledger)).toHaveLength(1);
});

it('changes nothing for a link, an overlong form, or a form with no name or reason', async () => {
  const { ledger } = await shopAfter({ id: 'a' });
  const { open, submit } = await visit(ledger);
  expect((await open(`${PAUSE}&${new URLSearchParams(DECISION)}`)).status).toBe(404);
  expect((await submit(PAUSE, { by: ' ' })).status).toBe(400);
  expect((await submit(PAUSE, { reason: '' })).status).toBe(400);
  expect((await submit(PAUSE, { padding: 'x'.repeat(64 * 1024) })).status).toBe(413);
  expect(await pausesIn(ledger)).toEqual([]);
});

it('refuses every decision when it is read-only', async () => {
  const { ledger } = await shopAfter({ id: 'a' });
  const { submit } = await visit(ledger, { readOnly: true });
  for (const path of [PAUSE, '/resume', '/resolve', '/redrive', '/discard', '/unblock'])
    expect(await submit(path)).toMatchObject({ status: 403, text: expect.stringContaining('read-only') });
  expect(await pausesIn(ledger)).toEqual([]);
});

it('lets no page run a script, be framed or be cached', async () => {
  const { ask, open } = await visit(await freshLedger());
  for (const { headers } of [await open('/'), await ask('/')]) {
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers.get('content-security-policy')).not.toContain('script-src');
    expect(headers.get('cache-control')).toBe('no-store');
  }
});
