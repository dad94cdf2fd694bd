import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Account, type Made, type Reply } from './account.ts';

/** Stands in for Stripe on loopback. Its account and its hooks may be replaced between requests. */
export interface StandIn {
  readonly url: string;
  account: Account;
  /** Each is awaited after the reply is decided, and before it is sent. */
  onCreate?: ((made: Made) => unknown) | undefined;
  onList?: (() => unknown) | undefined;
  close(): void;
}

/** The event that Stripe sends when a payment has come to an end. */
export function eventFor(payment: Made, id = `evt_${payment.id}`): object {
  const type = payment.status === 'succeeded' ? 'payment_intent.succeeded' : 'payment_intent.payment_failed';
  return { id, type, data: { object: { ...payment } } };
}

export async function startStandIn(): Promise<StandIn> {
  const server = createServer(async (request, response) => {
    const reply = await answer(standIn, request).catch(() => undefined);
    if (!reply) return void response.destroy();
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    response.end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const standIn: StandIn = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    account: new Account(),
    close: (): void => server.close().closeAllConnections(),
  };
  return standIn;
}

async function answer({ account, onCreate, onList }: StandIn, request: IncomingMessage): Promise<Reply | undefined> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://127.0.0.1');
  const object = pathname === '/v1/refunds' ? 'refund' : 'payment_intent';
  if (request.method === 'GET') {
    const reply = account.list(object, searchParams.get('customer') ?? searchParams.get('payment_intent'));
    await onList?.();
    return reply;
  }
  const form = new URLSearchParams(await text(request));
  const { reply, made } = account.create(object, String(request.headers['idempotency-key']), form);
  if (made) await onCreate?.(made);
  return reply;
}
