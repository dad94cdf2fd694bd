import { checkKeys, type Driver, defineDriver } from '@quittance/core';
import knex, { type Knex } from 'knex';

const OPTIONS = ['wrapIdentifier', 'postProcessResponse', 'log', 'debug', 'asyncStackTraces'] as const;

/**
 * Makes `tx` a Knex transaction. It takes those options of `knex()` that are not about the connection. Do not
 * commit it or roll it back: return, or throw.
 */
export function knexDriver(config: Pick<Knex.Config, (typeof OPTIONS)[number]> = {}): Driver<Knex.Transaction> {
  // A `searchPath` that was ignored would send writes to another schema's tables.
  checkKeys('knexDriver', config, OPTIONS);
  // Knex would otherwise write a failed statement's values into its error.
  const builder = knex({ ...config, client: 'pg', compileSqlOnError: false });
  return defineDriver({
    name: 'knex',
    async lend(connection, work): Promise<unknown> {
      const own = await builder.transaction({ connection });
      // A handler that ends it after all fails its attempt, and must not also end the process.
      own.executionPromise.catch(() => {});
      return work(own);
    },
  });
}
