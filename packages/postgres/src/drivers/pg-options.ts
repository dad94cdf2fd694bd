import { QuittanceError } from '@quittance/core';
import pg, { type Pool, type PoolConfig } from 'pg';
import type { Encryption } from '../database/bodies.ts';
import type { PgSettings } from './pg-database.ts';
import { optionsOf } from './pg-internals.ts';

/** Where the ledger lives. Any further option, such as `ssl`, goes to pg as it is. */
export interface PostgresLedgerOptions extends Omit<PoolConfig, 'pipeline' | 'allowExitOnIdle' | 'min'> {
  /** A URL such as `postgres://user:password@host:5432/database`. */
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
   * Whether the ledger keeps its busiest statements prepared on its own connections. Default: true. It stops by
   * itself behind a pooler that loses them; turn it off for one that would pin the connections instead.
   */
  readonly preparedStatements?: boolean | undefined;
}

const URL_FORM = 'postgres://user:password@host:5432/database';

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

function fromConfig(config: PoolConfig): Omit<PgSettings, 'prepares'> {
  const { connectionString, host, max = 10 } = config;
  if (!Number.isInteger(max) || max < 1) throw invalid(`max (${max}) must be a whole number, 1 or more.`);
  if (!connectionString && host) return { setting: "postgresLedger's options", config, max, pool: undefined };
  if (!connectionString) {
    throw invalid(
      `connectionString is missing or empty. Give a URL such as ${URL_FORM}, or a pool. ` +
        'If it comes from an environment variable, check that the variable is set.',
    );
  }
  const trimmed = { ...config, connectionString: String(connectionString).trim() };
  checkUrl(trimmed.connectionString);
  return { setting: "postgresLedger's connectionString", config: trimmed, max, pool: undefined };
}

/** No error here quotes the URL, which may hold a password. */
function checkUrl(connectionString: string): void {
  // pg reads any other text as a database on a host named "base".
  if (!/^(postgres(ql)?:\/\/|socket:|\/)/i.test(connectionString)) {
    throw invalid(`connectionString is not a Postgres URL. Write it as ${URL_FORM}.`);
  }
  try {
    new pg.Client({ connectionString });
  } catch (error) {
    const file = error instanceof Error && 'path' in error ? error.path : undefined;
    throw invalid(
      file === undefined
        ? `connectionString cannot be read. Write it as ${URL_FORM}, and percent-encode any / ? # or % in the password.`
        : `connectionString names a file that cannot be read (${file}). Correct its path.`,
    );
  }
}

function fromPool(pool: Pool, config: PoolConfig): Omit<PgSettings, 'prepares'> {
  const options = optionsOf(pool);
  if (!options) throw invalid('pool must be a Pool from the pg package. Pass one, or a connectionString.');
  const [extra] = Object.entries(config).find(([, value]) => value !== undefined) ?? [];
  if (extra !== undefined) throw invalid(`${extra} has no effect beside pool. Set it on the pool, or leave pool out.`);
  return { setting: "postgresLedger's pool", config: options, max: options.max, pool };
}

function invalid(problem: string): QuittanceError {
  return new QuittanceError('INVALID_OPTION', `postgresLedger: ${problem}`);
}
