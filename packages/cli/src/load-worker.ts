import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import {
  type ConsumerOptions,
  handlersIn,
  type Inlet,
  interceptRuns,
  messageOf,
  QuittanceError,
  quoted,
  type Source,
} from '@quittance/core';
import type { Worker } from 'quittance';
import { CommandError, EXIT } from './exit.ts';
import { propertyDecorators } from './property-decorators.ts';

/** What some imports give in place of the real module. */
export type StandIns = Record<string, unknown>;

/** For a command that must not consume. A file that runs its own worker would do so, and never finish loading. */
export function loadWorker(file: string): Promise<Worker> {
  const itRuns = `${quoted(file)} runs a worker as it loads. Name a file that only exports one: export default createWorker({ ... })`;
  let stopIntercepting: (() => void) | undefined;
  return new Promise<Worker>((resolve, reject) => {
    stopIntercepting = interceptRuns(() => reject(new CommandError(EXIT.failed, itRuns)));
    loadWorkerToRun(file).then(resolve, reject);
  }).finally(() => stopIntercepting?.());
}

/** The worker that a TypeScript or JavaScript module, ESM or CommonJS, exports by default, or makes in that function. */
export async function loadWorkerToRun(file: string, standIns?: StandIns): Promise<Worker> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new CommandError(EXIT.failed, `${quoted(file)} is not a file. Name the module that exports your worker.`);
  }

  // CommonJS that was compiled from `export default` has it one level further down.
  const exported = await importFile(file, standIns);
  const found = [defaultOf(defaultOf(exported)), defaultOf(exported), exported].find(
    (each) => isWorker(each) || typeof each === 'function',
  );
  const worker = typeof found === 'function' ? await loading(file, async () => found()) : found;
  if (!isWorker(worker)) {
    throw new CommandError(
      EXIT.failed,
      `${quoted(file)} does not export a worker by default, or a function that returns one. End it with: export default createWorker({ ... })`,
    );
  }
  return worker;
}

async function importFile(file: string, virtualModules: StandIns | undefined): Promise<unknown> {
  const { createJiti } = await import('jiti');
  const path = resolve(file);
  const transformOptions = { babel: { plugins: [propertyDecorators] } };
  const options = { interopDefault: false, sourceMaps: true, tsconfigPaths: true, virtualModules, transformOptions };
  return loading(file, () => createJiti(path, options).import(path));
}

async function loading(file: string, load: () => Promise<unknown>): Promise<unknown> {
  try {
    return await load();
  } catch (error) {
    if (error instanceof QuittanceError) throw error;
    throw new CommandError(EXIT.failed, `Could not load ${quoted(file)}: ${messageOf(error)}`);
  }
}

function defaultOf(exported: unknown): unknown {
  return typeof exported === 'object' && exported !== null ? Reflect.get(exported, 'default') : undefined;
}

// By shape, since the file may have loaded another copy of this package.
function isWorker(value: unknown): value is Worker {
  if (typeof value !== 'object' || value === null) return false;
  return ['start', 'stop', 'run'].every((method: string): boolean => typeof Reflect.get(value, method) === 'function');
}

/** The consumer that has this name or runs this workflow. With one consumer, none need be named. */
export function consumerOf(worker: Worker, wanted: string | undefined): ConsumerOptions {
  const { consumers = [] } = worker['~options'];
  const namesOf = ({ name, source, handler }: ConsumerOptions): string[] => [
    name ?? source.name,
    ...handlersIn(handler).map(({ policy }) => policy.workflow),
  ];
  const [found, another] = consumers.filter((consumer) => wanted === undefined || namesOf(consumer).includes(wanted));
  if (found && !another) return found;
  const choices = consumers.map((consumer) => namesOf(consumer).map(quoted).join(' or ')).join('; ');
  throw new CommandError(
    EXIT.usage,
    consumers.length === 0 ? 'This worker has no consumer.' : `Choose one consumer with --consumer: ${choices}.`,
  );
}

export function inletOf(source: Source, knownAs?: string): Promise<Inlet> {
  if (source.inlet) return source.inlet({ knownAs });
  throw new CommandError(EXIT.failed, `The adapter of ${quoted(source.name)} cannot send to it.`);
}
