import { setTimeout as sleep } from 'node:timers/promises';
import {
  confirmed,
  createWorker,
  external,
  type Ledger,
  PermanentError,
  type Publisher,
  type PublishResult,
  retryLater,
  transactional,
  type Worker,
} from 'quittance';
import { chargeCard } from '../src/charge-card.ts';
import { OrderPlaced } from '../src/order-placed.ts';
import type { PaymentProvider } from '../src/payment-provider.ts';
import { insertOrder } from '../src/record-order.ts';
import type { DemoBroker } from './broker.ts';
import type { FlakyProvider } from './flaky-provider.ts';
import { post } from './post.ts';
import { untilQuiet } from './progress.ts';
import { publisherTo } from './receipts.ts';
import { GROUP, MOST_TOTAL, TROUBLES, type Trouble } from './troubles.ts';

const ALL = [...TROUBLES, ...GROUP];
const ORDINARY = [100];
const NEW_ORDER_EVERY_MS = 2_000;

interface Playground {
  readonly ledger: Ledger;
  readonly broker: DemoBroker;
  readonly provider: FlakyProvider;
  readonly client: PaymentProvider;
  /** The number of the last line that was sent. */
  readonly lastLine: number;
  print(line: string): void;
}

/** Leaves one order waiting for each kind of decision, and runs `work` beside a worker that carries decisions out. */
export async function inPlayground(playground: Playground, work: () => Promise<void>): Promise<void> {
  const { ledger, broker, provider, print } = playground;
  let number = playground.lastLine;
  const send = (orders: readonly OrderPlaced[]): Promise<void> =>
    post(
      broker.orders,
      orders.map((order) => ({
        kind: 'order',
        order,
        line: { number: ++number, body: Buffer.from(JSON.stringify(order)) },
      })),
    );
  const sendAndWait = async (orders: readonly OrderPlaced[]): Promise<void> => {
    await send(orders);
    await untilQuiet(broker.orders, ledger);
  };
  const round = (turn: number): OrderPlaced[] =>
    ALL.flatMap(({ id, totals = ORDINARY }) => totals.slice(turn, turn + 1).map((total) => ({ id, total })));

  const toCome = new Map(ALL.map(({ id, at }) => [id, at]));
  const befalls = (id: string, at: Trouble['at']): boolean => toCome.get(id) === at && toCome.delete(id);
  provider.recover(befalls);
  const worker = workerOf(playground, befalls);
  await worker.start();
  const ended = new AbortController();
  try {
    await sendAndWait(round(0));
    await ledger.erase({ workflow: 'record-order', keys: ['try-gap'] }, { by: 'the demo', reason: 'To leave a gap.' });
    await ledger.complete({ workflow: 'charge-card', key: 'try-dismiss' }, confirmed('ch_other'));
    await sendAndWait([...round(1), ...round(0).filter(({ id }) => id === 'try-gap')]);
    printGuide(provider, print);
    await Promise.race([work(), keepOrdering(send, ended.signal)]);
  } finally {
    ended.abort();
    await worker.stop();
  }
}

/** Without traffic, a pause would show nothing. */
async function keepOrdering(send: (orders: OrderPlaced[]) => Promise<void>, signal: AbortSignal): Promise<void> {
  for (let count = 1; ; count++) {
    await sleep(NEW_ORDER_EVERY_MS, undefined, { signal });
    await send([{ id: `new-${count}`, total: 100 }]);
  }
}

function workerOf({ ledger, broker, client }: Playground, befalls: (id: string, at: Trouble['at']) => boolean): Worker {
  const recordOrder = transactional({
    workflow: 'record-order',
    schema: OrderPlaced,
    key: (order) => order.id,
    async run(order, { tx }) {
      if (order.total > MOST_TOTAL) throw new PermanentError(`No order may come to more than ${MOST_TOTAL}.`);
      if (befalls(order.id, 'no-stock')) throw new PermanentError('The warehouse has no stock.');
      if (befalls(order.id, 'put-off')) return retryLater('1h', { reason: 'The warehouse is closed.' });
      return insertOrder(tx, order);
    },
  });
  const charge = external({ ...chargeCard(client), lookups: 1, retry: { delay: '100ms' } });
  const queue = publisherTo(broker.receipts);
  const receipts: Publisher = {
    close: queue.close,
    async publish(messages): Promise<PublishResult[]> {
      const isRefused = messages.map(({ body }) =>
        befalls(JSON.parse(Buffer.from(body ?? []).toString()).orderId, 'refused-receipt'),
      );
      const results = await queue.publish(messages.filter((_, index) => !isRefused[index]));
      return isRefused.flatMap((refused) =>
        refused ? { status: 'refused', reason: 'The queue is full.', permanent: true } : (results.shift() ?? []),
      );
    },
  };
  return createWorker({
    ledger,
    consumers: [{ source: broker.orders.source, handler: [recordOrder, charge] }],
    destinations: { receipts },
    logger: false,
  });
}

function printGuide({ charges }: FlakyProvider, print: Playground['print']): void {
  print('\nThe provider has recovered. These orders were added, one for each kind of decision. Search for their keys.');
  for (const { id, decision, at } of [...TROUBLES, ...GROUP.slice(0, 1)]) {
    const charge = at === 'lost-reply' && charges.find(({ orderId }) => orderId === id);
    print(`  ${id.padEnd(18)}${decision}${charge ? `, as ${charge.id}` : ''}.`);
  }
  print('A new order comes every two seconds. Pause a workflow on the overview to stop them, and then resume it.');
}
