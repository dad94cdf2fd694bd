import type { Runtime } from '../ports/runtime.ts';

/** A set that is looked over at an interval, with one timer for all its members and none while it is empty. */
export class Sweeper<Member> {
  readonly members: Set<Member> = new Set();
  readonly #runtime: Runtime;
  readonly #intervalMs: number;
  readonly #inspect: (now: number) => void;
  #cancel: (() => void) | undefined;

  constructor(runtime: Runtime, intervalMs: number, inspect: (now: number) => void) {
    this.#runtime = runtime;
    this.#intervalMs = intervalMs;
    this.#inspect = inspect;
  }

  add(member: Member): void {
    this.members.add(member);
    this.#schedule();
  }

  close(): void {
    this.members.clear();
    this.#cancel?.();
    this.#cancel = undefined;
  }

  #schedule(): void {
    this.#cancel ??= this.#runtime.after(this.#intervalMs, () => {
      this.#cancel = undefined;
      if (this.members.size === 0) return;
      this.#schedule();
      this.#inspect(this.#runtime.now());
    });
  }
}
