import { existsSync, readdirSync } from 'node:fs';
import { chown } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, loopback, type ServerDefinition, type Site } from '../definition.ts';
import { condaPackages, run } from '../native/install.ts';

const debianRoot = '/usr/lib/postgresql';

/** Postgres refuses to run as root, so root runs it as `nobody`. */
export const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** The major version in `QUITTANCE_POSTGRES`, or else the newest that is installed. */
export async function binaries(): Promise<string> {
  const wanted = process.env.QUITTANCE_POSTGRES;
  const newest = (existsSync(debianRoot) ? readdirSync(debianRoot) : [])
    .filter((version) => !wanted || version === wanted)
    .sort((a, b) => Number(b) - Number(a))
    .map((version) => join(debianRoot, version, 'bin'))
    .find((bin) => existsSync(join(bin, 'initdb')));
  return newest ?? (await condaPackages([`postgresql=${wanted || 18}`], { debian: 'postgresql' }));
}

export default {
  install: binaries,
  async command({ directory, ports: [port] }: Site): Promise<Command> {
    const bin = await binaries();
    if (!existsSync(join(directory, 'PG_VERSION'))) {
      if (user) await chown(directory, user.uid, user.gid);
      const args = ['-D', directory, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
      await run({ file: join(bin, 'initdb'), args, user }, directory);
    }
    const settings = [`listen_addresses=${loopback}`, 'unix_socket_directories=', 'max_connections=300'];
    return {
      file: join(bin, 'postgres'),
      args: ['-D', directory, '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])],
      user,
    };
  },
  ready: /ready to accept (read.only )?connections/,
  stopSignal: 'SIGINT',
  url: (port: number): string => `postgres://postgres@${loopback}:${port}/postgres`,
} satisfies ServerDefinition;
