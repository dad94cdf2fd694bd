import { Committer, typeOf } from '@quittance/kafka';
import type { GroupClient } from '../client/group-client.ts';
import type { Assignment } from './assignment.ts';
import type { HeldPartition } from './held-partition.ts';
import type { Reports } from './reports.ts';

const RETRY_MS = 100;
/** The partitions' next owner waits for this. */
const LAST_COMMIT_WAIT_MS = 2_000;
/** Ordinary while the group changes. The commit is made again, or the partition is taken away. */
const REBALANCING = /^(REBALANCE_IN_PROGRESS|ILLEGAL_GENERATION|UNKNOWN_MEMBER_ID|STALE_MEMBER_EPOCH)$/;

/** Commits the finished prefix of each partition that is held, and of no other: Kafka would take that too. */
export class Commits {
  readonly #assignment: Assignment;
  readonly #reports: Reports;
  readonly #committer: Committer;
  #retryAt = 0;

  constructor(client: GroupClient, assignment: Assignment, reports: Reports) {
    this.#assignment = assignment;
    this.#reports = reports;
    this.#committer = new Committer(assignment.windows, async (positions) => {
      try {
        await client.commit(positions.flatMap((each) => assignment.get(each)?.commitOf(each.offset) ?? []));
      } catch (error) {
        this.#retryAt = performance.now() + RETRY_MS;
        if (!REBALANCING.test(typeOf(error) ?? '') && !client.connection.closed) reports.fail(error);
        throw error;
      }
    });
  }

  /** Starts a commit if one is due and none is in flight. */
  flush(): void {
    if (performance.now() >= this.#retryAt) void this.#committer.flush(() => this.#reports.changed());
  }

  /** Aborts the partitions' handlers at once, and gives them up after a last commit of what was finished. */
  async handBack(partitions: readonly HeldPartition[], reason: string): Promise<void> {
    for (const partition of partitions) partition.end(reason);
    const deadline = performance.now() + LAST_COMMIT_WAIT_MS;
    const isDue = ({ window }: HeldPartition): boolean =>
      window.due !== undefined && this.#assignment.windows.includes(window);
    while (partitions.some(isDue) && performance.now() < deadline) {
      this.flush();
      await this.#reports.nextChange(RETRY_MS);
    }
    this.drop(partitions, reason);
  }

  /** The same with no commit, for partitions that may have another owner by now. */
  drop(partitions: readonly HeldPartition[], reason: string): void {
    for (const partition of partitions) {
      partition.end(reason);
      this.#assignment.remove(partition, this.#committer.lastFailure);
    }
  }
}
