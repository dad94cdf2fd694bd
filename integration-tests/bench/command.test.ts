import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('the benchmark runs each form with the right rows, and ends with one line of ratios', async () => {
  const args = '--quick --json --rounds 1 --seconds 0.6 --only inbox,runDefault,writes,runBatch,external'.split(' ');
  const cwd = join(import.meta.dirname, '../..');
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'benchmarks/main.ts', ...args], {
    cwd,
  });
  expect(Object.keys(JSON.parse(stdout).ratios)).toEqual(['runDefault', 'writes', 'runBatch', 'external']);
});
