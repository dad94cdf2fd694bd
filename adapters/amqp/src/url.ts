import { checkText, invalidOption } from '@quittance/core';

/** Whether each scheme has TLS. `amqp+ssl` is ActiveMQ's spelling. */
const SCHEMES: Readonly<Record<string, boolean>> = { 'amqp:': false, 'amqps:': true, 'amqp+ssl:': true };

export interface BrokerUrl {
  readonly secure: boolean;
  readonly host: string;
  readonly port: number;
  readonly username: string;
  readonly password: string;
  /** Empty for the default virtual host. */
  readonly path: string;
}

/** At least one. No error quotes a URL, which may hold a password. */
export function parseUrls(option: string | readonly string[]): BrokerUrl[] {
  const urls = [option].flat().map((text) => parseUrl(checkText('url', text)));
  const [first] = urls;
  if (!first) throw invalidOption('url is an empty list. Give at least one host.');
  if (urls.some(({ secure, path }) => secure !== first.secure || path !== first.path)) {
    throw invalidOption('url lists the hosts of one broker, so all must have the same scheme and virtual host.');
  }
  return urls;
}

function parseUrl(text: string): BrokerUrl {
  if (/^failover:|,\s*amqp[\w+]*:\/\/|\/\/([^/]*@)?[^/@]*,[^/@]*(\/|$)/.test(text)) {
    throw invalidOption(`url has several hosts in one string. Give a list: ['amqps://one', 'amqps://two'].`);
  }
  try {
    const url = new URL(text);
    const secure = SCHEMES[url.protocol];
    // An `@` after the host is the end of a password that held a `/`, and the host would be the user's name.
    if (secure !== undefined && url.hostname && !url.search && !url.hash && !url.pathname.includes('@')) {
      const path = decodeURIComponent(url.pathname.slice(1));
      return {
        secure,
        host: url.hostname.toLowerCase(),
        port: Number(url.port || (secure ? 5671 : 5672)),
        username: decodeURIComponent(url.username),
        password: decodeURIComponent(url.password),
        path: path === '/' ? '' : path,
      };
    }
  } catch {
    // The parser's own error would quote the password.
  }
  throw invalidOption(
    'url must look like amqp://user:password@host:5672/vhost, or amqps:// for TLS, with no query. ' +
      'Percent-encode the password, or give username and password as options.',
  );
}
