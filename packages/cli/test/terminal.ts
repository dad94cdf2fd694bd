import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createWorker } from 'quittance';
import { onTestFinished } from 'vitest';
import { main } from '../src/program.ts';

export async function quittance(...args: string[]) {
  const written = { out: '', err: '' };
  const code = await main(args, { out: (text) => (written.out += text), err: (text) => (written.err += text) });
  return { code, ...written };
}

/** A file that lasts as long as the test. */
export function fileOf(name: string, content: string | Buffer): string {
  const folder = mkdtempSync(join(tmpdir(), 'quittance-cli-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** A module whose default export is a worker of this process. */
export function moduleOf(worker: object): string {
  const name = `worker ${Math.random()}`;
  Reflect.set(globalThis, name, worker);
  onTestFinished(() => void Reflect.deleteProperty(globalThis, name));
  return fileOf('worker.cjs', `module.exports = globalThis['${name}'];`);
}

export const WHY = ['--reason', 'it was mended', '--by', 'on-call'];

/** Runs commands on a shop's ledger. */
export function commandsOn(shop) {
  const file = moduleOf(createWorker(shop.optionsFor(shop.handler())));
  const run = (...args) => quittance(...args, '--worker', file);
  return { run, json: async (...args) => JSON.parse((await run(...args, '--json')).out) };
}
