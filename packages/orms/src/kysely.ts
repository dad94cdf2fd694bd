import { type Driver, type DriverClient, defineDriver } from '@quittance/core';
import { type ControlledTransaction, Kysely, type KyselyConfig, PostgresDialect, type PostgresPool } from 'kysely';

/**
 * Makes `tx` a Kysely transaction, which nests with `savepoint`. It takes the `plugins` and `log` that you give to
 * `new Kysely()`. Do not commit it or roll it back: return, or throw.
 */
export function kyselyDriver<Database>(
  config: Omit<KyselyConfig, 'dialect'> = {},
): Driver<ControlledTransaction<Database>> {
  return defineDriver({
    name: 'kysely',
    async lend(client, work): Promise<unknown> {
      const pool = { connect: async (): Promise<DriverClient> => client } as unknown as PostgresPool;
      const db = new Kysely<Database>({ ...config, dialect: new PostgresDialect({ pool }) });
      return work(await db.startTransaction().execute());
    },
  });
}
