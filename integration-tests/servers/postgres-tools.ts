import { execFile } from 'node:child_process';
import { chmod, chown } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { binaries, user } from './catalogue/postgres.ts';
import type { Address, Instance } from './definition.ts';
import { run } from './native/install.ts';
import { nativeServer } from './server.ts';

async function tool(name: string, args: readonly string[], input = ''): Promise<string> {
  const running = promisify(execFile)(join(await binaries(), name), args, { maxBuffer: 2 ** 26 });
  // A tool that stops reading has failed, and its exit says why.
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout;
}

/** Runs a script as `psql` runs a file, and rejects at its first error. */
export async function psql({ url }: Address, script: string): Promise<void> {
  await tool('psql', ['--no-psqlrc', '--quiet', '--set=ON_ERROR_STOP=1', url], script);
}

/** A script that puts the database back as it is now, in an empty one or over itself. */
export function pgDump({ url }: Address): Promise<string> {
  return tool('pg_dump', ['--clean', '--if-exists', url]);
}

/** A streaming standby of the native server at `primary`. It is removed when the test ends. */
export function standbyOf(primary: Address): Promise<Instance> {
  return nativeServer('postgres', async (directory) => {
    await chmod(directory, 0o700);
    if (user) await chown(directory, user.uid, user.gid);
    const args = ['-D', directory, '-d', primary.url, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
    await run({ file: join(await binaries(), 'pg_basebackup'), args, user }, directory);
  });
}
