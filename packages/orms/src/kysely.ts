import type { Driver, Transaction } from '@quittance/core';
import { type ControlledTransaction, Kysely, type KyselyConfig, PostgresDialect, type PostgresPool } from 'kysely';
import { PgClient } from './pg-client.ts';

/**
 * Makes `tx` a Kysely transaction, which nests with `savepoint`. It takes the `plugins` and `log` that you give to
 * `new Kysely()`. Do not commit it or roll it back: return, or throw.
 */
export function kyselyDriver<Database>(
  config: Omit<KyselyConfig, 'dialect'> = {},
): Driver<ControlledTransaction<Database>> {
  return {
    name: 'kysely',
    async '~lend'<Result>(
      tx: Transaction,
      work: (own: ControlledTransaction<Database>) => Promise<Result>,
    ): Promise<Result> {
      const client = new PgClient(tx);
      const pool = { connect: async (): Promise<PgClient> => client } as unknown as PostgresPool;
      const own = await new Kysely<Database>({ ...config, dialect: new PostgresDialect({ pool }) })
        .startTransaction()
        .execute();
      return client.during(() => work(own));
    },
  };
}
