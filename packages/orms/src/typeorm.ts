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
  const transact = dataSource.manager.transaction.bind(dataSource.manager);
  const lent = new WeakMap<object, { readonly runner: QueryRunner; readonly nesting: Nesting }>();
  let entitiesRead: Promise<void> | undefined;

  function ambientRunner(): QueryRunner | undefined {
    const tx = currentTransaction<object>();
    if (tx === undefined) return undefined;
    const { runner, nesting } = lent.get(tx) ?? refuse();
    nesting.noteBorrow();
    return runner;
  }

  // Every repository, manager and query builder that has no runner of its own asks for one here.
  dataSource.createQueryRunner = (mode): QueryRunner => ambientRunner() ?? createRunner(mode);
  dataSource.manager.transaction = async (...args: unknown[]): Promise<unknown> =>
    Reflect.apply(ambientRunner()?.manager.transaction ?? transact, undefined, args);

  return defineDriver({
    name: 'typeorm',
    async lend(client, work): Promise<void> {
      if (!dataSource.isInitialized) {
        entitiesRead ??= readEntities(dataSource);
        await entitiesRead;
      }
      const runner = Object.assign(createRunner(), { connect: async (): Promise<unknown> => BEGUN, release });
      await runner.startTransaction();
      const nesting = connect(runner, client);
      lent.set(runner.manager, { runner, nesting });
      await work(runner.manager).catch(throwCause);
      checkClosed(runner);
      nesting.throwIfOthersUndone();
    },
  });
}

/** Sends the runner's statements to `client` from now on, and follows the transactions that are nested in it. */
function connect(runner: QueryRunner, client: DriverClient): Nesting {
  const nesting = new Nesting();
  const { manager } = runner;
  const nest = manager.transaction;
  manager.transaction = (...args: unknown[]): Promise<unknown> => nesting.run(() => Reflect.apply(nest, manager, args));
  before(runner, 'startTransaction', () => nesting.noteStart());
  before(runner, 'commitTransaction', () => nesting.noteEnd('commit'));
  before(runner, 'rollbackTransaction', () => nesting.noteEnd('rollback'));
  const query: DriverClient['query'] = (statement, values) => {
    nesting.noteStatement();
    return client.query(statement, values);
  };
  runner.connect = async (): Promise<unknown> => ({ query });
  return nesting;
}

function before(runner: QueryRunner, name: `${'start' | 'commit' | 'rollback'}Transaction`, note: () => void): void {
  const method = runner[name];
  runner[name] = (...args: unknown[]): Promise<void> => {
    note();
    return Reflect.apply(method, runner, args);
  };
}

/** Whoever borrows the runner releases it, and the handler goes on. */
async function release(): Promise<void> {}

/** On a connection of its own, a transaction that was left open would never have committed. The depth is protected. */
function checkClosed(runner: QueryRunner): void {
  if (Reflect.get(runner, 'transactionDepth') === 1) return;
  throw new QuittanceError(
    'TRANSACTION_CONTROL',
    'The handler began a TypeORM transaction and did not end it, so nothing is committed. Await its commit or rollback.',
  );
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
