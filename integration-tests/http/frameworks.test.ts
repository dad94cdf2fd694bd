import 'reflect-metadata';
import { Controller, Module, Post, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express from 'express';
import Fastify from 'fastify';
import { type HttpSource, httpSource } from 'quittance/http';
import { expect, test } from 'vitest';
import { Scene } from '../hazards/scene.ts';
import { loopback } from '../servers/definition.ts';
import { listen, post } from './endpoint.ts';
import { recordOrder, stored } from './shop.ts';

/** Parsing it and writing it out again would change it. */
const BODY = ' {"id" : "o-1", "n": 1.50, "s": "größe \\u20ac"}\r\n';

async function started(context) {
  const scene = await Scene.open(context);
  const verified: Buffer[] = [];
  const verify = (body, { headers }) => verified.push(body) > 0 && headers.signature === 'right';
  const webhook = httpSource({ name: 'orders', verify, maxBytes: 1_000 });
  await scene.start({ consumers: [{ source: webhook, handler: recordOrder() }] });
  return { scene, webhook, verified };
}

async function served(listener, scene: Scene) {
  const { url, close } = await listen(listener);
  scene.atEnd(close);
  return url;
}

function fastifyApp(webhook: HttpSource, scene: Scene) {
  const app = Fastify();
  scene.atEnd(() => app.close());
  return app.post('/', { onRequest: webhook.handle }, () => {});
}

async function nest(adapter, webhook: HttpSource, scene: Scene, mount?) {
  class Hooks {
    receive(request, response) {
      return webhook.handle(request, response);
    }
  }
  Req()(Hooks.prototype, 'receive', 0);
  Res()(Hooks.prototype, 'receive', 1);
  Post()(Hooks.prototype, 'receive', Object.getOwnPropertyDescriptor(Hooks.prototype, 'receive') ?? {});
  Controller()(Hooks);
  class App {}
  Module({ controllers: mount ? [] : [Hooks] })(App);
  const app = await NestFactory.create(App, adapter, { rawBody: true, logger: false });
  scene.atEnd(() => app.close());
  mount?.(app.getHttpAdapter().getInstance());
  await app.listen(0, loopback);
  return app.getUrl();
}

const MOUNTS: Record<string, (webhook: HttpSource, scene: Scene) => Promise<string>> = {
  'node:http': ({ handle }, scene) => served(handle, scene),
  'Express, before a parser': ({ handle }, scene) => served(express().post('/', handle).use(express.json()), scene),
  'Express, after express.raw': ({ handle }, scene) =>
    served(express().post('/', express.raw({ type: '*/*' }), handle), scene),
  Fastify: (webhook, scene) => fastifyApp(webhook, scene).listen({ host: loopback, port: 0 }),
  'Nest on Express': (webhook, scene) => nest(new ExpressAdapter(), webhook, scene),
  'Nest on Fastify': (webhook, scene) => nest(new FastifyAdapter(), webhook, scene),
};

test.for(Object.entries(MOUNTS))('%s: verify gets the exact bytes, and decides', async ([, mount], context) => {
  const { scene, webhook, verified } = await started(context);
  const url = await mount(webhook, scene);

  expect((await post(url, BODY, { signature: 'wrong' })).status).toBe(401);
  expect((await post(url, { id: 'x'.repeat(1_000) }, { signature: 'right' })).status).toBe(413);
  expect(await stored(scene)).toBe(0);

  expect((await post(url, BODY, { signature: 'right' })).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
  expect(verified).toEqual([Buffer.from(BODY), Buffer.from(BODY)]);
});

test.for([
  ['Express', ExpressAdapter, (app, handle) => app.post('/', handle)],
  ['Fastify', FastifyAdapter, (app, handle) => app.post('/', { onRequest: handle }, () => {})],
])("on Nest's own instance of %s, it gets what Nest's parser would refuse", async ([, Adapter, mount], context) => {
  const { scene, webhook } = await started(context);
  const url = await nest(new Adapter(), webhook, scene, (app) => mount(app, webhook.handle));
  for (const [body, type] of [
    [BODY, 'application/cloudevents+json'],
    ['{"id":', 'application/json'],
  ])
    expect((await post(url, body, { signature: 'right', 'content-type': type })).status).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
});

test("Fastify's inject reaches it, as in a service's own tests", async (context) => {
  const { scene, webhook } = await started(context);
  const request = { method: 'POST', url: '/', body: BODY, headers: { signature: 'right' } } as const;
  expect((await fastifyApp(webhook, scene).inject(request)).statusCode).toBe(200);
  expect(await scene.rows()).toEqual(['o-1']);
});

test('after express.json the bytes are gone, and the 500 says what to do', async (context) => {
  const { scene, webhook, verified } = await started(context);
  const url = await served(express().use(express.json()).post('/', webhook.handle), scene);
  const answer = await post(url, BODY, { signature: 'right' });
  expect(answer).toMatchObject({ status: 500, text: expect.stringContaining('Mount it first') });
  expect(verified).toEqual([]);
  expect(await stored(scene)).toBe(0);
});
