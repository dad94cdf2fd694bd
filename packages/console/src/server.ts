import { once } from 'node:events';
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type ErrorCode, invalidOption, messageOf, QuittanceError, safeReason } from '@quittance/core';
import { ACTIONS } from './actions.ts';
import { Guard, inUrl } from './guard.ts';
import type { ConsoleOptions } from './options.ts';
import { layout } from './pages/layout.ts';
import { message } from './pages/message.ts';
import { operation } from './pages/operation.ts';
import { overview } from './pages/overview.ts';
import { search } from './pages/search.ts';
import { trouble } from './pages/trouble.ts';
import { waiting } from './pages/waiting.ts';
import { Recent } from './recent.ts';
import { Refusal } from './refusal.ts';
import { STYLE } from './style.ts';
import type { View, Visit } from './visit.ts';

const PAGES = new Map<string, (visit: Visit) => Promise<View>>([
  ['/', overview],
  ['/waiting', waiting],
  ['/operations', search],
  ['/operation', operation],
  ['/message', message],
]);

/** The pages have no script, and the policy would let none run. */
const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy':
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

const MOST_FORM_BYTES = 64 * 1024;
const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_OPTION: 400,
  NOT_FOUND: 404,
  NOT_INDETERMINATE: 409,
  COMPENSATED: 409,
};

interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly text?: string;
}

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
    const { status, headers, text } = await answer(request, guard, { ...options, recent }).catch(failure);
    response.writeHead(status, { ...HEADERS, ...headers }).end(text);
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

async function answer(request: IncomingMessage, guard: Guard, site: Omit<Visit, 'asked'>): Promise<Answer> {
  guard.checkSource(request);
  const { pathname: path, searchParams } = new URL(request.url ?? '/', 'http://console');
  const visit: Visit = { ...site, asked: (name) => searchParams.get(name) || undefined };
  const posted = request.method === 'POST';
  if (path === '/style.css')
    return { status: 200, headers: { 'content-type': 'text/css; charset=utf-8' }, text: STYLE };
  const token = posted && path === '/sign-in' ? ((await formOf(request)).get('token') ?? '') : visit.asked('token');
  if (token !== undefined) return { status: 303, headers: { location: '/', 'set-cookie': guard.signIn(token) } };
  guard.checkSignedIn(request);

  const action = posted ? ACTIONS.get(path) : undefined;
  if (action) {
    if (site.readOnly) throw new Refusal(403, 'This console is read-only.');
    const location = await action(visit, await formOf(request));
    site.recent.forget();
    return { status: 303, headers: { location } };
  }
  const page = posted ? undefined : PAGES.get(path);
  if (!page) throw new Refusal(404, 'There is no such page.');
  return {
    status: 200,
    text: layout(await page(visit), { path, readOnly: site.readOnly, done: visit.asked('done') }).text,
  };
}

function failure(error: unknown): Answer {
  const status =
    error instanceof Refusal ? error.status : error instanceof QuittanceError ? (STATUSES[error.code] ?? 503) : 500;
  return { status, text: layout(trouble(status, safeReason(messageOf(error), {})), {}).text };
}

async function formOf(request: IncomingMessage): Promise<URLSearchParams> {
  if (!(Number(request.headers['content-length']) <= MOST_FORM_BYTES)) throw new Refusal(413, 'The form is too long.');
  return new URLSearchParams(Buffer.concat(await request.toArray()).toString());
}
