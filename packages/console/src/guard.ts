import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { invalidOption } from '@quittance/core';
import type { ConsoleOptions } from './options.ts';
import { Refusal } from './refusal.ts';

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

/** Decides who may ask, and from where. */
export class Guard {
  readonly token: string;
  readonly #hosts: ReadonlySet<string>;
  /** What a browser holds in place of the token. Cookies are shared between ports, so its name is its own too. */
  readonly #session = { name: `quittance-${randomBytes(4).toString('hex')}`, value: randomBytes(24).toString('hex') };

  constructor({ token = randomBytes(24).toString('hex'), host, allowedHosts = [] }: ConsoleOptions) {
    if (token.length < 16) throw invalidOption("The console's token must be at least 16 characters long.");
    this.token = token;
    const names = [...LOOPBACK, ...(host === undefined ? [] : [inUrl(host)]), ...allowedHosts];
    this.#hosts = new Set(names.map((name) => name.toLowerCase().replace(/:\d+$/, '')));
  }

  /** Another site can point a name of its own at this address, and can send a form here. Neither gets past this. */
  checkSource({ method, headers: { host = '', origin } }: IncomingMessage): void {
    if (!this.#hosts.has(host.toLowerCase().replace(/:\d+$/, ''))) {
      throw new Refusal(403, 'The console does not answer to this host name. Start it with --allow-host to add one.');
    }
    const isOwn = origin === `http://${host}` || origin === `https://${host}`;
    if (!isOwn && (origin !== undefined || method === 'POST'))
      throw new Refusal(403, "This request did not come from the console's own pages.");
  }

  /** The cookie that signs a browser in. */
  signIn(token: string): string {
    if (!isSame(token, this.token)) throw new Refusal(401, 'That is not the token.');
    return `${this.#session.name}=${this.#session.value}; Path=/; HttpOnly; SameSite=Lax`;
  }

  checkSignedIn({ headers: { cookie = '' } }: IncomingMessage): void {
    const { name, value } = this.#session;
    if (cookie.split(/;\s*/).some((pair) => isSame(pair, `${name}=${value}`))) return;
    throw new Refusal(401, 'Open the address that the console printed when it started, or give its token.');
  }
}

export function inUrl(address: string): string {
  return address.includes(':') ? `[${address}]` : address;
}

function isSame(given: string, secret: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'));
}
