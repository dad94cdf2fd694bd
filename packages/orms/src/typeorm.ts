import {
  currentTransaction,
  type Driver,
  type DriverClient,
  defineDriver,
  invalidOption,
  QuittanceError,
} from '@quittance/core';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import { Nesting } from './typeorm-nesting.ts';

const drivers = new WeakMap<DataSource, Driver<EntityManager>>();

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
  /** For each handler's `tx`, what gives a new runner in the same transaction. */
  const lent = new WeakMap<object, () => QueryRunner>();
  let entitiesRead: Promise<void> | undefined;

  // Every repository, manager and query builder that has no runner of its own asks for one here.
  dataSource.createQueryRunner = (mode): QueryRunner => {
    const tx = currentTransaction<object>();
    return tx === undefined ? createRunner(mode) : (lent.get(tx) ?? refuse())();
  };

  return defineDriver({
    name: 'typeorm',
    async lend(client, work): Promise<void> {
      if (!dataSource.isInitialized) {
        entitiesRead ??= readEntities(dataSource);
        await entitiesRead;
      }
      const nesting = new Nesting();
      const borrow = (): QueryRunner => join(createRunner(), client, nesting);
      const { manager } = borrow();
      manager.transaction = (...args: unknown[]): Promise<unknown> => transactOn(borrow(), args);
      lent.set(manager, borrow);
      await work(manager).catch(throwCause);
      nesting.check();
    },
  });
}

/** Puts a runner in the transaction that the worker has begun, so that one of its own is a savepoint. The depth is protected. */
function join(runner: QueryRunner, client: DriverClient, nesting: Nesting): QueryRunner {
  const query: DriverClient['query'] = (statement, values) => {
    if (nesting.note(runner, String(statement))) Object.assign(runner, { isTransactionActive: false });
    return client.query(statement, values);
  };
  const connect = async (): Promise<unknown> => ({ query });
  return Object.assign(runner, { connect, isTransactionActive: true, transactionDepth: 1 });
}

/** The release refuses whatever the transaction's code still sends after its end. */
async function transactOn(runner: QueryRunner, args: readonly unknown[]): Promise<unknown> {
  try {
    return await Reflect.apply(runner.manager.transaction, runner.manager, args);
  } finally {
    await runner.release();
  }
}

/** Lets a DataSource that has no server work as `tx`, as in the harness. The method is protected. */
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
