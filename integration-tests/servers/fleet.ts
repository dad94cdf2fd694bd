import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { type Address, definitionOf, type Instance } from './definition.ts';
import { instanceAt } from './mode.ts';
import { exclusively } from './native/lock.ts';

/** Servers that are removed together. Processes that name the same directory share the same fleet. */
export class Fleet {
  /** The servers of `brokers up`, which stay until `brokers down`. */
  static readonly standing = new Fleet(join(tmpdir(), `quittance-servers-of-${process.getuid?.()}`));

  readonly directory: string;

  constructor(directory: string = join(tmpdir(), `quittance-servers-${randomUUID()}`)) {
    this.directory = directory;
  }

  has(name: string): boolean {
    return existsSync(join(this.directory, name));
  }

  /** The fleet's one shared instance of a server, started if need be. */
  async shared(name: string): Promise<Address> {
    const { url, host, port } = await this.#start(name, name);
    return { url, host, port };
  }

  /** A new instance that nobody else uses. */
  private(name: string): Promise<Instance> {
    return this.#start(name, `${name}@${randomUUID()}`);
  }

  /** A new instance that is a process of this machine in either mode. `seed` fills its data before the first start. */
  async native(name: string, seed?: (directory: string) => Promise<void>): Promise<Instance> {
    const home = `${name}@${randomUUID()}`;
    // A home that exists with no mark of Docker's is a native one.
    const directory = join(this.directory, home, 'data');
    await mkdir(directory, { recursive: true });
    await Promise.all([this.directory, dirname(directory)].map((parent) => chmod(parent, 0o711)));
    await seed?.(directory);
    return this.#start(name, home);
  }

  async remove(): Promise<void> {
    if (!existsSync(this.directory)) return;
    const homes = (await readdir(this.directory)).filter((entry) => !entry.endsWith('.lock'));
    await Promise.all(
      homes.map(async (home) => {
        const instance = await instanceAt(join(this.directory, home), home.replace(/@.*/, ''));
        await instance.remove();
      }),
    );
    await rm(this.directory, { recursive: true, force: true });
  }

  async #start(name: string, home: string): Promise<Instance> {
    await definitionOf(name);
    await mkdir(this.directory, { recursive: true });
    // A server that runs as another user must be able to reach its data.
    await chmod(this.directory, 0o711);
    const path = join(this.directory, home);
    return exclusively(path, async () => {
      const instance = await instanceAt(path, name);
      await instance.start();
      return instance;
    });
  }
}
