import { AsyncLocalStorage } from 'node:async_hooks';
import { PrismaPg } from '@prisma/adapter-pg';
import { type Driver, type DriverClient, defineDriver, QuittanceError } from '@quittance/core';

/** The lease is what limits a handler, so Prisma's own limits are as long as a timer can be. */
const UNLIMITED = { maxWait: 2 ** 31 - 1, timeout: 2 ** 31 - 1 };

type TransactionOf<Client> = Omit<Client, '$connect' | '$disconnect' | '$on' | '$use' | '$extends'>;

interface Transacting<Client> {
  $transaction<Result>(
    work: (tx: TransactionOf<Client>) => Promise<Result>,
    options: typeof UNLIMITED,
  ): Promise<Result>;
}

/**
 * Makes `tx` a Prisma transaction. `create` is called once, and makes a client for this driver alone:
 * `(adapter) => new PrismaClient({ adapter })`. `options` are those of `PrismaPg`.
 */
export function prismaDriver<Client extends { $transaction: unknown }>(
  create: (adapter: PrismaPg) => Client,
  options?: ConstructorParameters<typeof PrismaPg>[1],
): Driver<TransactionOf<Client>> {
  const lent = new AsyncLocalStorage<DriverClient>();
  const connect = async (): Promise<DriverClient> => lent.getStore() ?? refuse();

  /** Its pool never opens a connection of its own. */
  class Lending extends PrismaPg {
    override async connect(): ReturnType<PrismaPg['connect']> {
      const adapter = await super.connect();
      Object.assign(adapter.underlyingDriver(), { connect, query: async () => refuse() });
      return adapter;
    }
  }

  const prisma = create(new Lending({}, options)) as Transacting<Client>;
  return defineDriver({
    name: 'prisma',
    lend: (client, work) => lent.run(client, () => prisma.$transaction(work, UNLIMITED)).catch(throwSummary),
  });
}

function refuse(): never {
  throw new QuittanceError(
    'TRANSACTION_CONTROL',
    "The client that was made for prismaDriver works only as a handler's tx.",
  );
}

/** Prisma's message starts with source code and the call's arguments. Only its last line says what went wrong. */
function throwSummary(error: unknown): never {
  if (error instanceof Error && error.name.startsWith('PrismaClient'))
    error.message = error.message.trim().split('\n').at(-1) ?? '';
  throw error;
}
