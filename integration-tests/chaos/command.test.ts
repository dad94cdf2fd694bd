import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';

async function chaos(args: string) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'integration-tests/chaos/main.ts', ...args.split(' ')], {
    cwd: join(import.meta.dirname, '../..'),
  });
  onTestFinished(() => void child.kill('SIGTERM'));
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { stdout, stderr, code };
}

test('a short soak deals its faults, and ends with one line of JSON', async () => {
  const { stdout, stderr, code } = await chaos('--broker sqs --minutes 0.05 --lease 3 --seed 24298 --json');

  expect(code, stderr).toBe(0);
  expect(stderr).toContain('fauxqs keeps nothing on disk');
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ orders: 300, lost: 0, doubled: 0, outOfOrder: 0, unheld: 0, unsettled: 0 });
  expect(result.faultsByKind).toEqual({ 'crash-postgres': 1, 'cut-broker': 1, 'kill-worker': 1, 'rename-workflow': 1 });
  expect(result.messagesPerSecond).toBeGreaterThan(0);
  expect(result.messages).toBeGreaterThan(result.orders);
});

test('a wrong option is refused with what would do', async () => {
  expect(await chaos('--minutes soon')).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/--minutes.*'soon'.*Give a number from 0.01 to 1440/),
  });
});
