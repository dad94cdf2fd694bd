import { AsyncLocalStorage } from 'node:async_hooks';
import { Notifier } from '@quittance/core';
import type { FaultyProcess } from '../simulation/faulty-process.ts';
import type { HandlerFunction } from './handlers.ts';
import { settlesWithin } from './patience.ts';

/** One call of a handler's function that has not returned. */
export interface Invocation extends HandlerFunction {
  readonly host: FaultyProcess;
  readonly signal: AbortSignal | undefined;
  /** Whether it has the database's only connection. */
  usedTx: boolean;
  /** Whether time may pass although it is running. */
  overtaken: boolean;
}

/** Shared, since every instance makes each promise of the process a little slower for good. */
const caller = new AsyncLocalStorage<Invocation>();

const CALLS_PROVIDER = ['attempt', 'lookup'];

function signalAmong(args: readonly unknown[]): AbortSignal | undefined {
  return args.map((arg) => Object(arg).signal).findLast((signal) => signal instanceof AbortSignal);
}

/** The handlers' own code that is under way. It takes real time, during which the virtual clock has to wait. */
export class RunningCode {
  readonly #invocations = new Set<Invocation>();
  readonly #changes = new Notifier();

  readonly #quiet: () => Promise<void>;

  /** `quiet` resolves once the workers have done all that waits for neither time nor real I/O. */
  constructor(quiet: () => Promise<void>) {
    this.#quiet = quiet;
  }

  /** Whether a request may be on its way to a provider, even from a process that is dead or frozen. */
  get isCalling(): boolean {
    return [...this.#invocations].some(({ name }) => CALLS_PROVIDER.includes(name));
  }

  /** What is running in a process that is neither dead nor frozen. */
  get live(): Invocation[] {
    return [...this.#invocations].filter(({ host }) => host.alive && !host.frozen);
  }

  /** The invocation from which this is read, if it is still running. */
  get caller(): Invocation | undefined {
    const invocation = caller.getStore();
    return invocation && this.#invocations.has(invocation) ? invocation : undefined;
  }

  track(host: FaultyProcess, called: HandlerFunction, args: readonly unknown[], proceed: () => unknown): unknown {
    const invocation = { ...called, host, signal: signalAmong(args), usedTx: false, overtaken: false };
    const result = caller.run(invocation, () => {
      this.#invocations.add(invocation);
      try {
        return proceed();
      } catch (error) {
        this.#invocations.delete(invocation);
        throw error;
      }
    });
    // The worker never runs a query builder that `writes` returns, so it must not be awaited here.
    if (typeof Object(result).then !== 'function' || (called.name === 'writes' && 'toSQL' in Object(result))) {
      this.#end(invocation);
      return result;
    }
    // A query builder is a thenable that runs again for each `then`, so it gets only one.
    const settled = Promise.resolve(result);
    // A provider's reply comes after all other work, so that the order of steps does not depend on its real speed.
    const returned = CALLS_PROVIDER.includes(called.name) ? settled.finally(this.#quiet) : settled;
    return returned.finally(() => this.#end(invocation));
  }

  /** Forgets the code that ignored its signal, once its worker has given it up. */
  dropAborted(host: FaultyProcess): void {
    for (const invocation of this.#invocations) {
      if (invocation.host === host && invocation.signal?.aborted) this.#end(invocation);
    }
  }

  /** Wakes those who wait, to look again. */
  notify(): void {
    this.#changes.notify();
  }

  /** `false` if nothing has changed for that much real time. */
  changesWithin(ms: number): Promise<boolean> {
    return settlesWithin(ms, this.#changes.next());
  }

  #end(invocation: Invocation): void {
    this.#invocations.delete(invocation);
    this.notify();
  }
}
