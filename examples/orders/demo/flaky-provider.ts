import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { z } from 'zod';

const LOOPBACK = '127.0.0.1';
const ChargeRequest = z.object({ reference: z.string(), orderId: z.string(), amount: z.number() });

export type Charge = z.infer<typeof ChargeRequest> & { readonly id: string };

/** After any but a decline, lookups of that reference fail. After a replayed error, so does each charge under it. */
export type Mishap = 'lost-reply' | 'lost-request' | 'replayed-error' | 'decline';

export interface FlakyProvider {
  readonly url: string;
  /** Its own books, which know nothing of the ledger. */
  readonly charges: readonly Charge[];
  /** Empties its books. */
  forget(): void;
  /** Ends its faults. From then on a request meets only the mishap that `befalls` allows. */
  recover(befalls: (orderId: string, mishap: Mishap) => boolean): void;
  close(): Promise<void>;
}

/**
 * A payment provider on loopback that charges for every request. For one order in 20 it charges and then drops the
 * connection, and for one in 40 its lookup fails as well.
 */
export async function startFlakyProvider(orderIds: readonly string[]): Promise<FlakyProvider> {
  const losesReply = new Set(orderIds.filter((_, index) => index % 20 === 9));
  const failsLookup = new Set(orderIds.filter((_, index) => index % 40 === 29));
  const charges: Charge[] = [];
  const unanswerable = new Set<string>();
  const replaysError = new Set<string>();
  let befalls = (_orderId: string, _mishap: Mishap): boolean => false;

  async function charge(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const asked = ChargeRequest.parse(await json(request));
    const { orderId, reference } = asked;
    if (befalls(orderId, 'decline')) return response.writeHead(402).end();
    const mishap = (['lost-reply', 'lost-request', 'replayed-error'] as const).find((each) => befalls(orderId, each));
    if (mishap || failsLookup.has(orderId)) unanswerable.add(reference);
    if (mishap === 'replayed-error') replaysError.add(reference);
    if (replaysError.has(reference)) return response.writeHead(500).end();
    if (mishap === 'lost-request') return response.destroy();

    const made = { ...asked, id: `ch_${charges.length + 1}` };
    charges.push(made);
    return mishap || losesReply.has(orderId) ? response.destroy() : response.writeHead(201).end(JSON.stringify(made));
  }

  async function find(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const reference = new URLSearchParams(request.url?.split('?')[1]).get('reference') ?? '';
    if (unanswerable.has(reference)) return response.writeHead(503).end();
    return response.end(JSON.stringify(charges.filter((made) => made.reference === reference)));
  }

  const server = createServer((request, response) => {
    (request.method === 'POST' ? charge : find)(request, response).catch(() => response.writeHead(400).end());
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    charges,
    forget: (): void => void charges.splice(0),
    recover(given): void {
      for (const faults of [losesReply, failsLookup, unanswerable]) faults.clear();
      befalls = given;
    },
    async close(): Promise<void> {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
