import { route, transactional } from 'quittance';
import { httpSource } from 'quittance/http';
import Stripe from 'stripe';
import { expect, test } from 'vitest';
import { Scene } from '../hazards/scene.ts';
import { post } from './endpoint.ts';
import { recordOrder, serve, stored } from './shop.ts';

const ORDER = { id: 'o-1' };
const idInBody = (body: Buffer) => JSON.parse(body.toString()).id;

test("verify cannot be left out, and 'none' is reported as a weak link", async () => {
  // @ts-expect-error
  expect(() => httpSource({ name: 'orders' })).toThrow(/verify must be a function.*verify: 'none'/);
  const { weakLinks } = await httpSource({ name: 'orders', verify: 'none' }).describe();
  expect(weakLinks).toMatchObject([{ code: 'unverified-requests' }]);
});

test.for([
  ['gives false', () => false, 401],
  ['rejects', () => Promise.reject(new Error('secret')), 401],
  ['gives nothing', () => undefined, 500],
  ['gives an object', () => ({ valid: false }), 500],
] as const)('nothing is stored if verify %s', async ([, verify, status], context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { verify: verify as never }, { ackAfter: 'handoff' });
  expect(await post(url, ORDER)).toMatchObject({ status, text: expect.not.stringContaining('secret') });
  expect(await stored(scene)).toBe(0);
});

test.for([
  ['verify never answers', { verify: () => new Promise<boolean>(() => {}) }, {}],
  ['the body never ends', {}, { 'content-length': 1_000 }],
] as const)('a request gets 503, and nothing is stored, if %s', async ([, options, headers], context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { ...options, respondWithin: 100 }, { ackAfter: 'handoff' });
  expect(await post(url, ORDER, headers, AbortSignal.timeout(10_000))).toMatchObject({ status: 503, retryAfter: '5' });
  expect(await stored(scene)).toBe(0);
});

test("Stripe's signature lets in its event, and no changed, old or unsigned one", async (context) => {
  const scene = await Scene.open(context);
  const [{ webhooks }, secret, payload] = [Stripe, 'whsec_test', JSON.stringify(ORDER, null, 2)];
  const { url } = await serve(scene, {
    verify: (body, { headers }) => Boolean(webhooks.constructEvent(body, headers['stripe-signature'] ?? '', secret)),
  });
  const signed = (more = {}) => ({
    'stripe-signature': webhooks.generateTestHeaderString({ payload, secret, ...more }),
  });
  expect((await post(url, payload)).status).toBe(401);
  expect((await post(url, `${payload} `, signed())).status).toBe(401);
  expect((await post(url, payload, signed({ secret: 'whsec_other' }))).status).toBe(401);
  expect((await post(url, payload, signed({ timestamp: 1_000 }))).status).toBe(401);
  expect(await stored(scene)).toBe(0);
  expect((await post(url, payload, signed())).status).toBe(200);
  expect((await post(url, payload, signed())).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
});

test.for([
  ['declared', {}],
  ['chunked', { 'transfer-encoding': 'chunked' }],
] as const)('a %s body above maxBytes gets 413, and one at it is taken', async ([, headers], context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { maxBytes: 100 });
  const padded = (bytes: number) => JSON.stringify(ORDER).padEnd(bytes);
  expect((await post(url, padded(101), headers)).status).toBe(413);
  expect((await post(url, padded(5_000_000), { ...headers, connection: 'keep-alive' })).status).toBe(413);
  expect(await stored(scene)).toBe(0);
  expect((await post(url, padded(100), headers)).status).toBe(200);
});

test('a GET, and what is not a push, are refused', async (context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { format: 'pubsub' });
  expect((await fetch(url)).status).toBe(405);
  for (const body of ['', 'not JSON', 'null', ORDER, { message: { messageId: '1', data: 5 } }]) {
    expect(await post(url, body)).toMatchObject({ status: 400, text: expect.stringContaining('not a Pub/Sub push') });
  }
  expect(await stored(scene)).toBe(0);
});

test("a push's ordering key reaches a route and a handler as a pull's does", async (context) => {
  const scene = await Scene.open(context);
  const keys: unknown[] = [];
  const record = transactional({
    workflow: 'by-key',
    key: (_, delivery) => delivery.id,
    run: (_, { tx, delivery }) => tx.query('select $1::int', [keys.push(delivery.orderingKey)]),
  });
  const handler = route({ by: { header: 'pubsub:orderingKey' }, to: { 'customer-1': record }, otherwise: 'skip' });
  const { url } = await serve(scene, { format: 'pubsub' }, { handler });
  const message = { messageId: '1', orderingKey: 'customer-1', data: btoa(JSON.stringify(ORDER)) };
  expect((await post(url, { message })).status).toBe(200);
  await expect.poll(() => keys).toEqual(['customer-1']);
});

test('a handler gets headers in lower case and as they were written, without credentials', async (context) => {
  const scene = await Scene.open(context);
  const seen: object[] = [];
  const { url } = await serve(scene, {}, { handler: recordOrder((_, headers) => seen.push(headers)) });
  const shop = Buffer.from('größe €').toString('latin1');
  await post(url, ORDER, { 'X-Shop': shop, Authorization: 'Bearer secret', Cookie: 'a=secret' });
  expect(seen).toMatchObject([{ 'x-shop': 'größe €' }]);
  expect(JSON.stringify(seen)).not.toContain('secret');
});

test.for([
  ['a header', 'Webhook-Id', 1],
  ['a function', idInBody, 1],
  ['left out', undefined, 2],
] as const)('a retry that is signed afresh, where id is %s', async ([, id, rows], context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { id });
  // No handler can read it, so it stays in custody, which has one row for each message.
  for (const signature of ['first', 'second']) {
    expect((await post(url, '{"id":"e-1","n":1,"n":2}', { 'webhook-id': 'e-1', signature })).status).toBe(200);
  }
  expect(await scene.ledger.custody()).toHaveLength(rows);
});

test("custody keeps apart requests that differ in a sender's header, and not in a proxy's", async (context) => {
  const scene = await Scene.open(context);
  const { url } = await serve(scene, { id: 'webhook-id' });
  for (const [request, topic] of ['created', 'created', 'paid'].entries()) {
    const headers = { 'webhook-id': 'e-1', 'x-topic': topic, 'x-request-id': `r-${request}` };
    expect((await post(url, 'not JSON', headers)).status).toBe(200);
  }
  expect(await scene.ledger.custody()).toHaveLength(2);
});

test('no header can replace the id that was read from the signed body', async (context) => {
  const scene = await Scene.open(context);
  const handler = transactional({
    workflow: 'by-id',
    key: (_, delivery) => delivery.id,
    run: (_, { tx, delivery }) => tx.query('insert into orders (id) values ($1)', [delivery.id]),
  });
  const { url } = await serve(scene, { id: idInBody }, { handler });
  expect((await post(url, ORDER)).status).toBe(200);
  expect((await post(url, ORDER, { 'quittance-id': 'another' })).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
});
