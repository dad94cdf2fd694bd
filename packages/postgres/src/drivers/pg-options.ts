import type { Pool, PoolConfig } from 'pg';
import type { Encryption } from '../database/bodies.ts';
import { invalidLedgerOption as invalid } from '../database/failures.ts';
import type { PgSettings } from './pg-database.ts';
import { optionsOf } from './pg-internals.ts';
import { droppedByPg, merge } from './pg-merge.ts';
import { isUrl, readUrl, URL_FORM } from './pg-url.ts';

/** Where the ledger lives. Any further option of pg's, such as `ssl`, `password` or `stream`, applies too. */
export interface PostgresLedgerOptions extends Omit<PoolConfig, 'pipeline' | 'allowExitOnIdle' | 'min'> {
  /**
   * A URL such as `postgres://user:password@host:5432/database`. Of several hosts, the primary is used.
   *
   * Where it differs from another option, it wins, with the process warning `QUITTANCE_IGNORED_OPTION`. But a
   * `password` function is always used, and `ssl.ca` turns the check of the certificate on even under
   * `sslmode=no-verify`. `ssl.rejectUnauthorized: false` turns that check off, unless the URL has a `verify-` mode or
   * `sslrootcert`. `sslmode=disable` means no TLS, whatever `ssl` is, and `sslrootcert=system` means Node's roots.
   */
  readonly connectionString?: string | undefined;
  /**
   * Your own pool, for the handlers' transactions. The ledger opens up to five more connections
   * with the same options, for its bookkeeping. They run the pool's `onConnect`, but not its event listeners.
   */
  readonly pool?: Pool | undefined;
  /** The schema that holds the ledger's tables. Default: `quittance`. */
  readonly schema?: string | undefined;
  /** Encrypts the messages that wait in custody and in the outbox. */
  readonly encryption?: Encryption | undefined;
  /** How many handlers can have a transaction open at once. Default: 10. With `pool`, the pool's own size applies. */
  readonly max?: number | undefined;
  /**
   * Whether the ledger keeps its own busiest statements prepared. Yours never are. Default: true. It stops by
   * itself behind a pooler that loses them; turn it off for one that does not support them.
   */
  readonly preparedStatements?: boolean | undefined;
}

type Target = Omit<PgSettings, 'prepares'>;

/** The values of `target_session_attrs` that a primary does not meet, or meets last. */
const STANDBY_TARGETS = ['read-only', 'standby', 'prefer-standby'];

export function pgSettings({
  pool,
  schema: _schema,
  encryption: _encryption,
  preparedStatements = true,
  ...config
}: PostgresLedgerOptions): PgSettings {
  if (typeof preparedStatements !== 'boolean') throw invalid('preparedStatements must be true or false.');
  return { ...(pool === undefined ? fromConfig(config) : fromPool(pool, config)), prepares: preparedStatements };
}

function fromConfig({ connectionString, ...options }: PoolConfig): Target {
  const { host, stream, ssl, max = 10 } = options;
  if (!Number.isInteger(max) || max < 1) throw invalid(`max (${max}) must be a whole number, 1 or more.`);
  if (stream && typeof stream !== 'function') {
    throw invalid('stream must be a function that makes a new socket, since the ledger opens several connections.');
  }
  if (!connectionString) {
    if (host || stream) return { setting: "postgresLedger's options", hosts: eachHost(options), max, pool: undefined };
    throw invalid(
      `connectionString is missing or empty. Give a URL such as ${URL_FORM}, or a host, a stream or a pool. ` +
        'If it comes from an environment variable, check that the variable is set.',
    );
  }
  const url = readUrl(String(connectionString).trim(), Object(ssl).ca !== undefined);
  const { config, warnings } = merge(url, options);
  const hosts = eachHost(config);
  const target = String(url.parameters.target_session_attrs);
  if (hosts.length > 1 && STANDBY_TARGETS.includes(target)) {
    throw invalid(`connectionString has target_session_attrs=${target}, and the ledger writes. Set it to read-write.`);
  }
  for (const warning of warnings) warn(warning);
  return { setting: "postgresLedger's connectionString", hosts, max, pool: undefined };
}

/** As in libpq, `host` can be a list, with one `port` for all or a list of as many. */
function eachHost(config: PoolConfig): PoolConfig[] {
  const hosts = String(config.host ?? '').split(',');
  if (hosts.length === 1) return [config];
  const ports = String(config.port ?? '').split(',');
  if (ports.length > 1 && ports.length !== hosts.length) {
    throw invalid(`there are ${hosts.length} hosts and ${ports.length} ports. Give one port, or one for each host.`);
  }
  return hosts.map((host, position) => {
    const port = Number(ports[position] ?? ports[0]);
    if (!host.trim() || !(port <= 65_535)) throw invalid(`host ${position + 1} has no name, or its port is not valid.`);
    return { ...config, host: host.trim(), port: port || undefined };
  });
}

/** The ledger's own connections read the pool's options just as pg does, or they could reach another database. */
function fromPool(pool: Pool, config: PoolConfig): Target {
  const options = optionsOf(pool);
  if (!options) throw invalid('pool must be a Pool from the pg package. Pass one, or a connectionString.');
  const [extra] = Object.entries(config).find(([, value]) => value !== undefined) ?? [];
  if (extra !== undefined) throw invalid(`${extra} has no effect beside pool. Set it on the pool, or leave pool out.`);
  const url = isUrl(options.connectionString) ? readUrl(options.connectionString, false) : undefined;
  if (String(url ? url.config.host : options.host).includes(',')) {
    throw invalid('pool names several hosts, and a pg pool can use only one. Give them in connectionString instead.');
  }
  for (const name of url ? droppedByPg(url, options) : []) {
    warn(
      `pg ignores the pool's ${name}, because the pool has a connectionString. Give the pool separate options in ` +
        'place of the URL, or give both to postgresLedger in place of the pool.',
    );
  }
  return { setting: "postgresLedger's pool", hosts: [options], max: options.max, pool };
}

function warn(problem: string): void {
  process.emitWarning(`postgresLedger: ${problem}`, { code: 'QUITTANCE_IGNORED_OPTION' });
}
