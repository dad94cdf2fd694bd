import type { PoolConfig } from 'pg';
import { parse } from 'pg-connection-string';
import { invalidLedgerOption } from '../database/failures.ts';

export const URL_FORM = 'postgres://user:password@host:5432/database';

/** What pg takes from a URL beside `ssl`. Any other parameter must not become an option of the pool. */
const PG_PARAMETERS: readonly string[] = [
  'host',
  'port',
  'database',
  'user',
  'password',
  'options',
  'binary',
  'replication',
  'client_encoding',
  'sslnegotiation',
  'application_name',
  'fallback_application_name',
  'statement_timeout',
  'lock_timeout',
  'idle_in_transaction_session_timeout',
  'query_timeout',
];

/** All before the hosts, the hosts if there are several, and the rest. A password may hold a comma or an @. */
const SEVERAL_HOSTS = /^(postgres(?:ql)?:\/\/(?:[^/?#]*@)?)([^/?#@]*,[^/?#@]*)([/?].*)?$/is;
const HOST_AND_PORT = /^(?:\[([\da-f:.]+)\]|([^:]+))(?::(\d+))?$/i;

/** What a connection string says. */
export interface Url {
  /** pg's options, with only those that the URL gives. Several hosts, and their ports, are lists with commas. */
  readonly config: Readonly<Record<string, unknown>>;
  readonly ssl: PoolConfig['ssl'];
  /** Every parameter, under libpq's name. */
  readonly parameters: Readonly<Record<string, unknown>>;
}

/** pg reads any other text as a database on a host named "base". */
export function isUrl(text: string | undefined): text is string {
  return /^(postgres(ql)?:\/\/|socket:|\/)/i.test(text ?? '');
}

/** `hasCa`: a CA is given apart from the URL. No error here quotes the URL, which may hold a password. */
export function readUrl(connectionString: string, hasCa: boolean): Url {
  if (!isUrl(connectionString)) {
    throw invalidLedgerOption(`connectionString is not a Postgres URL. Write it as ${URL_FORM}.`);
  }
  try {
    const parameters = parametersOf(withoutRootFile(connectionString, hasCa));
    const given = PG_PARAMETERS.flatMap((name) => (parameters[name] ? [[name, parameters[name]]] : []));
    const ssl = parameters.ssl === 'no-verify' ? { rejectUnauthorized: false } : parameters.ssl;
    return { config: Object.fromEntries(given), ssl: ssl as PoolConfig['ssl'], parameters };
  } catch (error) {
    throw invalidLedgerOption(`connectionString ${flawOf(error)}`);
  }
}

function parametersOf(url: string): Record<string, unknown> {
  const [, start, list, rest = ''] = SEVERAL_HOSTS.exec(url) ?? [];
  if (list === undefined) return { ...parse(url) };
  const addresses = list.split(',').map((address) => {
    const [matched, ipv6, name = '', port = ''] = HOST_AND_PORT.exec(address) ?? [];
    if (!matched) throw new RangeError('Not a host');
    return { host: ipv6 ?? decodeURIComponent(name), port };
  });
  const parameters = parse(`${start}host${rest}`);
  const ports = addresses.some(({ port }) => port) ? addresses.map(({ port }) => port).join() : undefined;
  return { ...parameters, host: addresses.map(({ host }) => host).join(), port: parameters.port || ports };
}

/** pg knows a CA only as a file in the URL. Here it can also be the system's, or the one in `ssl`. */
function withoutRootFile(url: string, hasCa: boolean): string {
  const system = /(?<=[?&])sslrootcert=system(?=&|$)/;
  // As in libpq, the system's roots mean a full check. Of a repeated parameter, the last counts.
  if (system.test(url)) return `${url.replace(system, '')}&sslmode=verify-full`;
  // Beside a CA, `require` checks just what `verify-ca` does.
  return hasCa && !url.includes('sslrootcert=') ? url.replace('sslmode=verify-ca', 'sslmode=require') : url;
}

function flawOf(error: unknown): string {
  const { path, message }: { path?: string; message?: string } = Object(error);
  if (path !== undefined) return `names a file that cannot be read (${path}). Correct its path.`;
  if (message?.includes('verify-ca')) return 'has sslmode=verify-ca and no CA. Add sslrootcert, or ssl: { ca }.';
  return `cannot be read. Write it as ${URL_FORM}, and percent-encode any / ? # or % in the password.`;
}
