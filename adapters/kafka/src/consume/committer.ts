import { messageOf } from '@quittance/core';
import type { Position } from '../wire/connection.ts';
import { typeOf } from '../wire/failure.ts';
import type { Window } from './window.ts';

/** The coordinator gives these before it writes anything. After any other failure the commit may be stored. */
const REFUSALS = /^(REBALANCE_IN_PROGRESS|ILLEGAL_GENERATION|UNKNOWN_MEMBER_ID|GROUP_AUTHORIZATION_FAILED)$/;

/** Commits the finished prefix of each window. One commit is in flight at a time, so that none overtakes another. */
export class Committer {
  readonly #windows: readonly Window[];
  readonly #send: (positions: readonly Position[]) => Promise<void>;
  #running: Promise<void> | undefined;
  #lastFailure: string | undefined;

  constructor(windows: readonly Window[], send: (positions: readonly Position[]) => Promise<void>) {
    this.#windows = windows;
    this.#send = send;
  }

  /** Why the latest commit failed, if it did. */
  get lastFailure(): string | undefined {
    return this.#lastFailure;
  }

  /** Resolves once nothing is due or a commit has failed, and calls `onCommit` after each that succeeds. */
  flush(onCommit: () => void): Promise<void> {
    this.#running ??= this.#run(onCommit);
    return this.#running;
  }

  async #run(onCommit: () => void): Promise<void> {
    // The rest of the caller's settlements join this commit.
    await Promise.resolve();
    for (let due = this.#due(); due.length > 0; due = this.#due()) {
      try {
        await this.#send(due.map(([{ topic, partition }, offset]) => ({ topic, partition, offset })));
      } catch (error) {
        this.#lastFailure = messageOf(error);
        if (!REFUSALS.test(typeOf(error) ?? '')) for (const [window, offset] of due) window.doubt(offset);
        break;
      }
      this.#lastFailure = undefined;
      for (const [window, offset] of due) window.confirm(offset);
      onCommit();
    }
    this.#running = undefined;
  }

  #due(): [Window, bigint][] {
    return this.#windows.flatMap((window): [Window, bigint][] => {
      const { due } = window;
      return due === undefined ? [] : [[window, due]];
    });
  }
}
