import type { ServerResponse } from 'node:http';

/** A response other than a success. Its text never quotes the request. */
export class Rejection extends Error {
  readonly status: number;

  constructor(status: number, text: string) {
    super(text);
    this.status = status;
  }
}

const HEADERS: Readonly<Record<number, object>> = {
  405: { allow: 'POST' },
  429: { 'retry-after': '5' },
  503: { 'retry-after': '5' },
};

/** Says whether the response could still be sent. */
export function respond(response: ServerResponse, status: number, text = ''): boolean {
  if (response.headersSent || response.destroyed) return false;
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...HEADERS[status] }).end(text);
  return true;
}
