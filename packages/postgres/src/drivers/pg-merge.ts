// pg lays a URL over the options beside it, so that even what the URL leaves out erases an option.

import type { ConnectionOptions } from 'node:tls';
import type { PoolConfig } from 'pg';

import type { Url } from './pg-url.ts';

/** Safeguards of libpq's that pg does not have. */
const UNSUPPORTED = ['sslcrl', 'sslcrldir', 'ssl_min_protocol_version', 'require_auth', 'requirepeer'];

/** A URL and the options beside it, as one set of options. */
export interface Merged {
  readonly config: PoolConfig;
  /** What was asked for and has no effect. None quotes a value. */
  readonly warnings: readonly string[];
}

/** Each fills in what the other leaves out. Where they differ the URL holds, as in pg, except over a password function. */
export function merge(url: Url, options: PoolConfig): Merged {
  const { password, ...withoutPassword } = url.config;
  const fromUrl = typeof options.password === 'function' ? withoutPassword : url.config;
  const { ssl, overruled } = mergeTls(url, options.ssl);
  const ignored = [...differing(fromUrl, options), ...(overruled ? [overruled] : [])];
  const bindsChannel = ['require', 'prefer'].includes(String(url.parameters.channel_binding));
  return {
    config: { ...options, ...fromUrl, ssl, enableChannelBinding: options.enableChannelBinding ?? bindsChannel },
    warnings: [
      ...ignored.map((name) => `${name} has no effect, because connectionString says otherwise. Remove one of them.`),
      ...UNSUPPORTED.filter((name) => url.parameters[name]).map(
        (name) => `${name} in connectionString has no effect, because pg does not support it.`,
      ),
    ],
  };
}

/** The options of a user's pool that pg drops in favour of the pool's URL. */
export function droppedByPg(url: Url, options: PoolConfig): string[] {
  const erased = { host: '', port: '', database: '', user: '', password: '' };
  const dropsSsl = url.ssl !== undefined && options.ssl !== undefined && !(url.ssl && options.ssl === true);
  return [
    ...differing({ ...erased, ...url.config }, options),
    ...(dropsSsl && (url.ssl || options.ssl) ? ['ssl'] : []),
  ];
}

function differing(fromUrl: Url['config'], options: PoolConfig): string[] {
  return Object.entries(options).flatMap(([name, value]) =>
    value && name in fromUrl && String(value) !== String(fromUrl[name]) ? [name] : [],
  );
}

/** Never gives less than the URL's `sslmode` means to libpq, nor less than `ssl` asks for unless the URL turns TLS off. */
function mergeTls(url: Url, option: PoolConfig['ssl']): { ssl: PoolConfig['ssl']; overruled?: string } {
  if (url.ssl === undefined) return { ssl: option };
  if (!option) return { ssl: url.ssl, ...(url.ssl && option === false && { overruled: 'ssl: false' }) };
  if (!url.ssl) return { ssl: false, overruled: 'ssl' };
  const [fromUrl, given] = [tlsOptionsOf(url.ssl), tlsOptionsOf(option)];
  const ssl = { ...fromUrl, ...given };
  if (given.rejectUnauthorized === false) {
    const mustVerify = String(url.parameters.sslmode).startsWith('verify-') || fromUrl.ca !== undefined;
    if (!mustVerify || fromUrl.rejectUnauthorized === false) return { ssl };
    return { ssl: { ...ssl, rejectUnauthorized: true }, overruled: 'ssl.rejectUnauthorized' };
  }
  if (given.ca === undefined || ssl.rejectUnauthorized !== false) return { ssl };
  // A CA is given so that it is checked. With one, libpq's `require` checks the chain and not the name.
  const chainOnly = url.parameters.sslmode === 'require' && { checkServerIdentity: (): undefined => undefined };
  return { ssl: { ...chainOnly, ...ssl, rejectUnauthorized: true } };
}

function tlsOptionsOf(ssl: true | ConnectionOptions): ConnectionOptions {
  if (typeof ssl !== 'object') return {};
  // pg hides `key` from a spread, in any object that it has been given before.
  return Object.fromEntries(Object.entries({ ...ssl, key: ssl.key }).filter(([, value]) => value !== undefined));
}
