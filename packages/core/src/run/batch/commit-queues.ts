import type { Handler } from '../../handler/handler.ts';

import type { Runtime } from '../../ports/runtime.ts';
import { Batcher } from '../../time/batcher.ts';

const COUNT_DIGITS = 12;

/**
 * Where a consumer's messages gather for a shared commit, which takes whatever became ready while the last was under
 * way. A handler's commits go one at a time, since two would deadlock over the same business rows.
 */
export class CommitQueues {
  readonly #runtime: Runtime;
  /** A UUID without its last part, which counts the owners instead. */
  readonly #ownerPrefix: string;
  readonly #queues = new Map<Handler, Batcher<unknown, void>>();
  #owners = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#ownerPrefix = runtime.uuid().slice(0, -COUNT_DIGITS);
  }

  /** An owner's token by which a takeover finds the shared transaction, whichever member it is named after. */
  newOwner(): string {
    return this.#ownerPrefix + (this.#owners++).toString(16).padStart(COUNT_DIGITS, '0');
  }

  /** All members of one handler must come with the same `commitAll`. */
  add<Member>(handler: Handler, member: Member, commitAll: (members: Member[]) => Promise<void>): Promise<void> {
    let queue = this.#queues.get(handler);
    if (!queue) {
      queue = new Batcher(this.#runtime, (members) => commitAll(members as Member[]).then(() => []));
      this.#queues.set(handler, queue);
    }
    return queue.add(member);
  }
}
