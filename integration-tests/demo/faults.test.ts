import { splitLines } from '@quittance/cli';
import { describe, expect, it } from 'vitest';
import { inMemory } from '../../examples/orders/demo/broker.ts';
import { runDemo } from '../../examples/orders/demo/demo.ts';
import { type PaymentProvider, paymentProvider } from '../../examples/orders/src/payment-provider.ts';
import { freshLedger } from '../../packages/postgres/test/fresh-ledger.ts';

async function inProcess(orders: object[], { connect = paymentProvider, prepare = async (_ledger) => {} } = {}) {
  const ledger = await freshLedger();
  await prepare(ledger);
  const printed: string[] = [];
  const lines = splitLines(Buffer.from(orders.map((order) => JSON.stringify(order)).join('\n')));
  const exitCode = await runDemo({ lines, ledger, broker: inMemory(), connect, print: (line) => printed.push(line) });
  return { exitCode, printed };
}

const ordersUpTo = (length: number) => Array.from({ length }, (_, index) => ({ id: `o-${index + 1}`, total: 1 }));

describe('the demo', () => {
  it.each([
    ['doubled', 'insert into orders values (new.id, new.total); return new;', '"a" has 2 rows'],
    ['lost', 'return null;', 'line 1: "a" has no row'],
  ])('fails when a row is %s behind the back of the ledger', async (_, sabotage, fault) => {
    async function prepare(ledger) {
      await ledger.query('create table orders (id text, total numeric)');
      await ledger.query(`create function sabotage() returns trigger language plpgsql as 'begin ${sabotage} end'`);
      await ledger.query(`create trigger sabotage before insert on orders for each row
                          when (pg_trigger_depth() = 0) execute function sabotage()`);
    }

    const { exitCode, printed } = await inProcess([{ id: 'a', total: 1 }], { prepare });
    expect(exitCode).toBe(1);
    expect(printed.slice(-2)).toEqual(['\nFAILED', `  ${fault}`]);
  });

  it('fails when a client that retries a lost reply doubles a charge', async () => {
    function connect(url: string): PaymentProvider {
      const { charge, find } = paymentProvider(url);
      return { find, charge: (...request) => charge(...request).catch(() => charge(...request)) };
    }

    const { exitCode, printed } = await inProcess(ordersUpTo(10), { connect });
    expect(exitCode).toBe(1);
    expect(printed.slice(-2)).toEqual(['\nFAILED', '  "o-10" has 2 charges']);
  });

  it('does not charge again for a later message of an order that waits for a person', async () => {
    const { exitCode, printed } = await inProcess([
      ...ordersUpTo(30),
      { id: 'o-30', total: 1 },
      { id: 'o-30', total: 2 },
    ]);
    const text = printed.join('\n');
    expect(exitCode, text).toBe(0);
    expect(text).toMatch(/charges at the provider +30\n +rows in payments +29\n/);
    expect(text).toMatch(/charges in doubt +1\n +refused lines +1\n/);
  });
});
