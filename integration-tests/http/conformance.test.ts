import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from 'quittance';
import { httpSource } from 'quittance/http';
import { conformanceSuite } from 'quittance/testing';
import { describe, test } from 'vitest';
import { FaultProxy } from '../faults/fault-proxy.ts';
import { freePort } from '../servers/free-port.ts';
import { listen, post } from './endpoint.ts';

function plainRequest({ body, headers }: Message, id: string) {
  const byName: Record<string, string[]> = { 'webhook-id': [id] };
  for (const [name, value] of headers) {
    // Node writes each character of a header as one byte.
    byName[name] = [...(byName[name] ?? []), Buffer.from(value).toString('latin1')];
  }
  return { body: body ?? '', headers: byName };
}

function pushRequest({ body, headers }: Message, messageId: string) {
  const data = body?.length ? Buffer.from(body).toString('base64') : undefined;
  return { body: { message: { messageId, data, attributes: Object.fromEntries(headers) } }, headers: {} };
}

/** The broker is a sender that posts each message until it has had a 200. */
async function createQueue(format: 'plain' | 'pubsub') {
  const id = format === 'plain' ? 'webhook-id' : undefined;
  const source = httpSource({ name: 'check', verify: 'none', format, id, respondWithin: '5m' });
  let endpoint = await listen(source.handle, await freePort());
  const link = new FaultProxy(endpoint, await freePort());
  await link.heal();
  let backlog = 0;
  let removed = false;

  async function deliver(message: Message) {
    const { body, headers } = (format === 'plain' ? plainRequest : pushRequest)(message, randomUUID());
    while (!removed && (await post(link.url, body, headers).catch(() => undefined))?.status !== 200) await sleep(50);
    backlog--;
  }
  return {
    source,
    link,
    destination: '',
    async send(messages: readonly Message[]) {
      backlog += messages.length;
      for (const message of messages) void deliver(message);
    },
    backlog: async () => backlog,
    async restart() {
      endpoint.close();
      endpoint = await listen(source.handle, endpoint.port);
    },
    async remove() {
      removed = true;
      await link.refuse();
      endpoint.close();
    },
  };
}

const NOTHING_TO_REACH = {
  'open rejects with a QuittanceError when the broker cannot be reached': 'the sender connects, and not the source',
};
const LOWER_CASE = "it sends a header in mixed case, and HTTP's names have no case";
const FORMATS = [
  {
    format: 'plain',
    carries: ['binary-body', 'empty-body', 'repeated-header'],
    quirks: {
      ...NOTHING_TO_REACH,
      'text arrives exactly, in the body and in headers': LOWER_CASE,
      'a released message comes again, unchanged and under the same id': LOWER_CASE,
    },
  },
  { format: 'pubsub', carries: ['binary-body', 'empty-body'], quirks: NOTHING_TO_REACH },
] as const;

describe.concurrent.each(FORMATS)('the $format format', ({ format, carries, quirks }) => {
  const create = () => createQueue(format);
  const { checks } = conformanceSuite({
    abilities: { lease: 'connection', ackProves: 'sent', ordered: false, canReject: false, delaysRelease: false },
    carries,
    quirks,
    leaseMs: 500,
    publishes: false,
    createQueue: create,
    createLinkedQueue: create,
    restart: { keepsMessages: true, createQueue: create },
  });
  for (const { name, run } of checks) test(name, async ({ expect }) => expect(await run()).toBeUndefined());
});
