import { readFile } from 'node:fs/promises';
import type { Line } from '@quittance/cli';
import { explain, printable, quoted } from '@quittance/cli';
import { createWorker, type Logger } from 'quittance';
import type { PgliteLedger } from 'quittance/pglite';
import type { PaymentProvider } from '../src/payment-provider.ts';
import type { DemoBroker } from './broker.ts';
import { type Death, planDeaths, runDoomedWorkers } from './doomed-workers.ts';
import { type Expectation, expectationsOf } from './expectation.ts';
import { type Charge, startFlakyProvider } from './flaky-provider.ts';
import { inPlayground } from './playground.ts';
import { idOf, lineOf, post } from './post.ts';
import { allCustody, untilDone } from './progress.ts';
import { collectReceipts, publisherTo } from './receipts.ts';
import { type Effects, type Held, type Tally, tally } from './tally.ts';

interface Demo {
  readonly lines: readonly Line[];
  readonly ledger: PgliteLedger;
  readonly broker: DemoBroker;
  /** Makes the service's client for the provider at this URL. */
  connect(url: string): PaymentProvider;
  print(line: string): void;
  /** Runs after the tally, beside a worker that is not doomed and orders that wait for decisions. */
  readonly afterwards?: (() => Promise<void>) | undefined;
}

const WARNINGS_SHOWN = 5;

/** Sends the lines through workers that keep dying, and resolves to the exit code: 1 if any was lost or doubled. */
export async function runDemo(demo: Demo): Promise<0 | 1> {
  const { lines, ledger, broker, print } = demo;
  print(`Sending ${lines.length} messages through ${broker.name}. Each order is recorded, charged and sent a receipt.`);
  print('The tables have no unique key. The provider charges for every request, and drops some of its replies.\n');
  await ledger.migrate();
  const schema = await readFile(new URL('../schema.sql', import.meta.url), 'utf8');
  for (const statement of schema.split(/(?<=;)\n\n/)) await ledger.query(statement);

  const expected = expectationsOf(lines);
  const orderIds = expected.flatMap(({ kind, order }) => (kind === 'order' ? [order.id] : []));
  const provider = await startFlakyProvider(orderIds);
  try {
    const code = await runAndTally(demo, expected, planDeaths(orderIds), provider);
    if (demo.afterwards) {
      const playground = { ...demo, provider, client: demo.connect(provider.url), lastLine: lines.at(-1)?.number ?? 0 };
      await inPlayground(playground, demo.afterwards);
    }
    return code;
  } finally {
    await provider.close();
  }
}

async function runAndTally(
  demo: Demo,
  expected: readonly Expectation[],
  plan: readonly Death[],
  provider: Awaited<ReturnType<typeof startFlakyProvider>>,
): Promise<0 | 1> {
  const { ledger, broker, connect, print } = demo;
  const { custody, warnings } = await serve(demo, expected, plan, connect(provider.url));

  // What the broker still has is not lost, so a tally would mislead.
  const backlog = await broker.orders.backlog();
  if (backlog > 0) {
    print(`\nFAILED\n  The work stalled, with ${backlog} messages still at the broker.`);
    for (const warning of warnings.slice(-WARNINGS_SHOWN)) print(`  ${printable(warning)}`);
    return 1;
  }

  const key = plan.find(({ moment }) => moment === 'mid-charge')?.orderId;
  const evidence = key && (await ledger.inspect({ workflow: 'charge-card', key }));
  if (evidence) print(`\n$ quittance explain charge-card ${quoted(key)}\n${explain(evidence)}`);

  const result = tally(expected, await effectsOf(demo, provider.charges), custody);
  report(result, print);
  return result.faults.length === 0 ? 0 : 1;
}

async function serve(
  { ledger, broker, print }: Demo,
  expected: readonly Expectation[],
  deaths: readonly Death[],
  provider: PaymentProvider,
): Promise<{ custody: Held[]; warnings: string[] }> {
  const orderOfLine = new Map(expected.map(({ line, order }) => [line.number, order?.id]));
  const orderOf = (messageId: string | undefined): string | undefined => orderOfLine.get(lineOf(messageId));

  const warnings: string[] = [];
  const warn = (fields: object, message: string): void => void warnings.push(`${message} ${JSON.stringify(fields)}`);
  const logger: Logger = { debug(): void {}, info(): void {}, warn, error: warn };
  const destinations = { receipts: publisherTo(broker.receipts) };

  async function round(batch: readonly Expectation[], plan: readonly Death[]): Promise<void> {
    if (batch.length === 0) return;
    await post(broker.orders, batch);
    await runDoomedWorkers({
      ledger,
      broker,
      provider,
      destinations,
      logger,
      plan,
      orderOf: (delivery) => orderOf(idOf(delivery)),
      onDeath: ({ moment, orderId }) => print(`  A worker died on ${quoted(orderId)}, ${moment}.`),
      untilDone: (signal) => untilDone({ orders: broker.orders, ledger, orderOf }, signal),
    });
  }

  // The relay runs alone and is spared, since each of its deaths would hold the demo up for a lease of 8 s.
  const relay = createWorker({ ledger, destinations, logger });
  await relay.start();
  try {
    // Changed payloads go last, so that the earlier line counts even where the broker keeps no order.
    const changed = expected.filter(({ kind }) => kind === 'changed');
    const others = expected.filter(({ kind }) => kind !== 'changed');
    await round(others, deaths);
    if ((await broker.orders.backlog()) === 0) await round(changed, []);
  } finally {
    await relay.stop();
  }
  return {
    custody: (await allCustody(ledger)).map((entry) => ({ ...entry, line: lineOf(entry.messageId) })),
    warnings,
  };
}

async function effectsOf({ ledger, broker }: Demo, charges: readonly Charge[]): Promise<Effects> {
  const orders = await ledger.query<Effects['rows'][number]>('select id as "orderId", total::float8 from orders');
  const payments = await ledger.query<Effects['payments'][number]>(
    'select order_id as "orderId", charge_id as "chargeId" from payments',
  );
  return { rows: orders.rows, charges, payments: payments.rows, receipts: await collectReceipts(broker.receipts) };
}

function report({ counts, forPerson, faults }: Tally, print: Demo['print']): void {
  if (forPerson.length > 0) print('\nIn custody, for a person');
  for (const line of forPerson) print(`  ${line}`);
  print('\nTally');
  for (const [label, count] of counts) print(`  ${label.padEnd(24)}${String(count).padStart(7)}`);
  print(faults.length === 0 ? '\nNothing was lost, and nothing was doubled.' : '\nFAILED');
  for (const fault of faults) print(`  ${fault}`);
}
