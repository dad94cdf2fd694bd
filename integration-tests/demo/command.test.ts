import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';

const folder = mkdtempSync(join(tmpdir(), 'quittance-demo-'));
afterAll(() => rmSync(folder, { recursive: true }));

function demo(...args: string[]) {
  // Optimising PGlite's WebAssembly takes more work than a short run gets back.
  return spawnSync(process.execPath, ['--liftoff-only', '--import', 'tsx', 'examples/orders/demo/main.ts', ...args], {
    cwd: join(import.meta.dirname, '../..'),
    encoding: 'utf8',
    env: { ...process.env, INIT_CWD: folder },
    timeout: 120_000,
  });
}

describe('the demo, with no broker named', { timeout: 150_000 }, () => {
  it('ends with one row and one charge per order after deaths of every kind', () => {
    const { status, stdout, stderr } = demo();
    expect(status, stdout + stderr).toBe(0);
    expect(stdout.match(/died .* mid-transaction/g)).toHaveLength(2);
    expect(stdout.match(/died .* mid-charge/g)).toHaveLength(2);
    expect(stdout.match(/died .* between commit and ack/g)).toHaveLength(2);
    expect(stdout).toMatch(/rows in orders +100\n +charges at the provider +100\n +rows in payments +98\n/);
    expect(stdout).toMatch(/receipts at their queue +98\n +waiting for a person +4\n +charges in doubt +2\n/);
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
});
