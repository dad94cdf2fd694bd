import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { invalidOption, messageOf } from '@quittance/core';
import { answer } from './answer.ts';
import { Guard, inUrl } from './guard.ts';
import type { ConsoleOptions } from './options.ts';
import { Recent } from './recent.ts';

/** The pages have no script, and the policy would let none run. */
const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy':
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

export interface RunningConsole {
  readonly url: string;
  /** It holds the token. */
  readonly loginUrl: string;
  close(): Promise<void>;
}

export async function startConsole(options: ConsoleOptions): Promise<RunningConsole> {
  const { port = 0, host = '127.0.0.1' } = options;
  const guard = new Guard(options);
  const recent = new Recent();
  const server = createServer(async (request, response) => {
    const { status, headers, content = '' } = await answer(request, guard, { ...options, recent });
    response.writeHead(status, { ...HEADERS, ...headers });
    if (typeof content === 'string' || content instanceof Uint8Array) response.end(content);
    // A download that fails midway has its connection cut, so that the browser does not take it for whole.
    else await pipeline(content, response).catch(() => response.destroy());
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw invalidOption(`The console cannot listen on port ${port}: ${messageOf(error)}. Choose another.`);
  });
  const url = `http://${['0.0.0.0', '::'].includes(host) ? 'localhost' : inUrl(host)}:${(server.address() as AddressInfo).port}/`;
  return {
    url,
    loginUrl: `${url}?${new URLSearchParams({ token: guard.token })}`,
    async close(): Promise<void> {
      const closed = once(server, 'close');
      server.close().closeAllConnections();
      await closed;
    },
  };
}
