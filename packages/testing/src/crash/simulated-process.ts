import { QuittanceError, type Runtime } from '@quittance/core';
import type { CallName, Ports } from './call-name.ts';

/** Never settles. Each is a new one, so that whatever waits for it can be collected. */
function never<T>(): Promise<T> {
  return new Promise(() => {});
}

/** What a caller sees when its request or the reply is lost. It cannot tell which. */
export class LostCall extends QuittanceError {
  constructor(call: string) {
    super('TIMEOUT', `${call} got no answer.`);
  }
}

/**
 * The edge of a worker, as if it had a process to itself. All that leaves goes through `call` and all that enters
 * through `enter`, so a subclass that overrides those two can delay, fail or freeze any step.
 */
export class SimulatedProcess {
  readonly #resources = new Set<() => unknown>();
  #killed: Promise<void> | undefined;
  #alive = true;

  get alive(): boolean {
    return this.#alive;
  }

  /** A call to the outside, named like `ledger.admit`. Once the process is dead it neither goes out nor returns. */
  call<T>(_name: CallName, send: () => Promise<T>): Promise<T> {
    return this.#alive ? this.awaited(send()) : never();
  }

  /** Runs the process's own code on an event from outside: a timer, a reply or a signal. */
  enter(callback: () => void): void {
    if (this.#alive) callback();
  }

  /** The outcome of `work`, as an event from outside. */
  awaited<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      work.then(
        (value) => this.enter(() => resolve(value)),
        (error) => this.enter(() => reject(error)),
      );
    });
  }

  /** Registers what the system would free when the process dies. Returns the function that forgets it. */
  own(free: () => unknown): () => void {
    if (this.#alive) this.#resources.add(free);
    else void Promise.allSettled([free()]);
    return (): void => void this.#resources.delete(free);
  }

  /** Takes effect at once, and resolves when everything that it owned has been freed. */
  kill(): Promise<void> {
    this.#alive = false;
    this.#killed ??= Promise.allSettled([...this.#resources].map(async (free) => free())).then(() => {});
    this.#resources.clear();
    return this.#killed;
  }
}

type Guard<Port> = <Name extends keyof Port & string>(name: Name) => Port[Name];

/** Makes the asynchronous methods of a port into calls of the process, each named `prefix.method`. */
export function callsTo<Port extends object>(port: Port, prefix: keyof Ports, host: SimulatedProcess): Guard<Port> {
  return <Name extends keyof Port & string>(name: Name): Port[Name] => {
    const method = port[name] as (...args: unknown[]) => Promise<unknown>;
    return ((...args: unknown[]) =>
      host.call(`${prefix}.${name}` as CallName, () => method.apply(port, args))) as Port[Name];
  };
}

/** A runtime whose timers end with the process. */
export function runtimeIn(host: SimulatedProcess, runtime: Runtime): Runtime {
  return {
    now: () => runtime.now(),
    random: () => runtime.random(),
    uuid: () => runtime.uuid(),
    soon: (callback) => runtime.soon(() => host.enter(callback)),
    after(ms, callback): () => void {
      let cancelled = false;
      const cancel = runtime.after(ms, () => {
        forget();
        host.enter(() => {
          if (!cancelled) callback();
        });
      });
      const forget = host.own(cancel);
      return (): void => {
        cancelled = true;
        forget();
        cancel();
      };
    },
  };
}
