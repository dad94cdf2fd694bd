import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { splitLines } from '@quittance/cli';
import { afterAll, describe, expect, it } from 'vitest';
import { freshLedger } from '../../../packages/postgres/test/fresh-ledger.ts';
import { inMemory } from '../demo/broker.ts';
import { runDemo } from '../demo/demo.ts';
import { type PaymentProvider, paymentProvider } from '../src/payment-provider.ts';

const folder = mkdtempSync(join(tmpdir(), 'quittance-demo-'));
afterAll(() => rmSync(folder, { recursive: true }));

function demo(...args: string[]) {
  // Optimising PGlite's WebAssembly takes more work than a short run gets back.
  return spawnSync(process.execPath, ['--liftoff-only', '--import', 'tsx', 'examples/orders/demo/main.ts', ...args], {
    encoding: 'utf8',
    env: { ...process.env, INIT_CWD: folder },
    timeout: 120_000,
  });
}

async function inProcess(orders: object[], { connect = paymentProvider, prepare = async (_ledger) => {} } = {}) {
  const ledger = await freshLedger();
  await prepare(ledger);
  const printed: string[] = [];
  const lines = splitLines(Buffer.from(orders.map((order) => JSON.stringify(order)).join('\n')));
  const exitCode = await runDemo({ lines, ledger, broker: inMemory(), connect, print: (line) => printed.push(line) });
  return { exitCode, printed };
}

const ordersUpTo = (length: number) => Array.from({ length }, (_, index) => ({ id: `o-${index + 1}`, total: 1 }));

describe('the demo', { timeout: 150_000 }, () => {
  it('ends with one row and one charge per order after deaths of every kind', () => {
    const { status, stdout, stderr } = demo();
    expect(status, stdout + stderr).toBe(0);
    expect(stdout.match(/died .* mid-transaction/g)).toHaveLength(2);
    expect(stdout.match(/died .* mid-charge/g)).toHaveLength(2);
    expect(stdout.match(/died .* between commit and ack/g)).toHaveLength(2);
    expect(stdout).toMatch(/rows in orders +200\n +charges at the provider +200\n +rows in payments +197\n/);
    expect(stdout).toMatch(/receipts at their queue +197\n +waiting for a person +5\n +charges in doubt +3\n/);
    expect(stdout).toMatch(/lost +0\n +doubled +0\n/);
    expect(stdout).toMatch(/\$ quittance explain charge-card .*lookup.*In custody/s);
  });

  it('takes a file saved on Windows, and reports what it holds by line number', () => {
    const lines = ['{"id":"a","total":1.5}', '', 'oops', '{"id":"a","total":2}', '{"total":3}', '{"id":7,"total":4}'];
    writeFileSync(join(folder, 'my orders.jsonl'), `\ufeff${lines.join('\r\n')}\r\n`, 'utf16le');

    const { status, stdout, stderr } = demo('--', '--input', 'my orders.jsonl');
    expect(status, stdout + stderr).toBe(0);
    expect(stdout.match(/line \d+ \(\w+\)/g)).toEqual(['line 3 (malformed)', 'line 4 (conflict)', 'line 5 (invalid)']);
    expect(stdout).toMatch(/rows in orders +2\n/);
  });

  it('names a missing file in one line', () => {
    expect(demo('--input', 'absent.jsonl')).toMatchObject({
      status: 2,
      stderr: `Cannot read --input ${join(folder, 'absent.jsonl')}: there is no such file.\n`,
    });
  });

  it('refuses an unknown broker with the names that exist', () => {
    expect(demo('--broker', 'sns')).toMatchObject({ status: 2, stderr: expect.stringMatching(/choices are .*sqs/) });
  });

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
