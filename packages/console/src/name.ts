import type { IncomingMessage } from 'node:http';

// A browser remembers the name that was last typed in it, for every console on the host.

const COOKIE = /(?:^|;\s*)quittance-name=([\w-]+)/;
const YEAR_SECONDS = 365 * 24 * 3600;

export function nameIn({ headers: { cookie = '' } }: IncomingMessage): string | undefined {
  const encoded = COOKIE.exec(cookie)?.[1];
  return encoded && Buffer.from(encoded, 'base64url').toString();
}

export function nameCookie(typed: string | null): string[] {
  const encoded = Buffer.from(typed?.trim() ?? '').toString('base64url');
  return encoded ? [`quittance-name=${encoded}; Path=/; Max-Age=${YEAR_SECONDS}; HttpOnly; SameSite=Lax`] : [];
}
