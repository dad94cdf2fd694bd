import {
  currentTransaction,
  type Driver,
  type DriverClient,
  defineDriver,
  invalidOption,
  QuittanceError,
} from '@quittance/core';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';

const drivers = new WeakMap<DataSource, Driver<EntityManager>>();

/** Takes what TypeORM sends to begin a transaction. The worker has begun it, at the handler's own isolation level. */
const BEGUN: Pick<DriverClient, 'query'> = { query: async () => ({ rows: [], rowCount: 0 }) };

/**
 * Makes `tx` an `EntityManager` of `dataSource`, which must be for the ledger's database. Under `ambientTransaction()`,
 * all else that uses `dataSource` during a handler, such as an injected repository, is in that transaction too.
 */
export function typeormDriver(dataSource: DataSource): Driver<EntityManager> {
  if (dataSource?.options?.type !== 'postgres')
    throw invalidOption("typeormDriver takes a TypeORM DataSource whose type is 'postgres'.");
  const driver = drivers.get(dataSource) ?? driverOf(dataSource);
  drivers.set(dataSource, driver);
  return driver;
}

function driverOf(dataSource: DataSource): Driver<EntityManager> {
  const createRunner = dataSource.createQueryRunner.bind(dataSource);
  const lent = new WeakMap<object, QueryRunner>();
  let entitiesRead: Promise<void> | undefined;

  // Every repository, manager and query builder that has no runner of its own asks for one here.
  dataSource.createQueryRunner = (mode): QueryRunner => {
    const tx = currentTransaction<object>();
    return tx === undefined ? createRunner(mode) : (lent.get(tx) ?? refuse());
  };

  return defineDriver({
    name: 'typeorm',
    async lend(client, work): Promise<unknown> {
      if (!dataSource.isInitialized) {
        entitiesRead ??= readEntities(dataSource);
        await entitiesRead;
      }
      const runner = Object.assign(createRunner(), { connect: async (): Promise<unknown> => BEGUN, release });
      await runner.startTransaction();
      runner.connect = async (): Promise<DriverClient> => client;
      lent.set(runner.manager, runner);
      return work(runner.manager).catch(throwCause);
    },
  });
}

/** Whoever borrows the runner releases it, and the handler goes on. */
async function release(): Promise<void> {}

/**
 * Lets a DataSource that has no server work as `tx`, as in the harness. This protected method is the only use of TypeORM
 * beyond its public API.
 */
function readEntities(dataSource: DataSource): Promise<void> {
  return Reflect.get(dataSource, 'buildMetadatas').call(dataSource);
}

function refuse(): never {
  throw new QuittanceError(
    'TRANSACTION_CONTROL',
    "TypeORM was used in a handler whose tx is not this DataSource's, so its writes would be outside the transaction. " +
      'Give the handler driver: typeormDriver(dataSource).',
  );
}

/** TypeORM wraps every error of a statement, and with that hides the worker's own. */
function throwCause(error: unknown): never {
  const cause: unknown = Object(error).driverError;
  throw cause instanceof QuittanceError ? cause : error;
}
