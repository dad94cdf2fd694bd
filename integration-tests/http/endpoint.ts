import { once } from 'node:events';
import { createServer, type OutgoingHttpHeaders, type RequestListener, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { type Address, loopback } from '../servers/definition.ts';

export interface Endpoint extends Address {
  readonly server: Server;
  close(): void;
}

export interface Answer {
  readonly status: number | undefined;
  readonly text: string;
  readonly retryAfter: string | undefined;
}

export async function listen(listener: RequestListener, wantedPort = 0): Promise<Endpoint> {
  const server = createServer(listener);
  await once(server.listen(wantedPort, loopback), 'listening');
  const { port } = server.address() as AddressInfo;
  const close = (): void => server.close().closeAllConnections();
  return { server, host: loopback, port, url: `http://${loopback}:${port}/`, close };
}

/** One request on a connection of its own. An object is sent as JSON. */
export async function post(
  url: string,
  body: object | string,
  headers: OutgoingHttpHeaders = {},
  signal?: AbortSignal,
): Promise<Answer> {
  const bytes = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
  const all = { 'content-type': 'application/json', ...headers };
  const sending = request(url, { method: 'POST', agent: false, headers: all, signal });
  // Given text, Node would write the headers in its encoding too.
  const [response] = await once(sending.on('error', () => {}).end(Buffer.from(bytes)), 'response');
  return { status: response.statusCode, text: await text(response), retryAfter: response.headers['retry-after'] };
}
