import { groupBy } from '../../ports/broker/group-by.ts';
import type { EffectReceipt } from '../../ports/ledger/operation.ts';
import type { Confirmation } from '../../ports/ledger/transaction.ts';
import { halves } from '../../time/batcher.ts';
import type { Attempt } from '../attempt.ts';
import { GroupTransaction } from './group-transaction.ts';

/** An attempt, with whatever it has prepared for the shared commit. */
export interface Part {
  readonly attempt: Attempt;
}

/** Makes the effects of some parts in one transaction, and returns a confirmation for each. It may be run again. */
export type Work<Prepared extends Part> = (parts: Prepared[], group: GroupTransaction) => Promise<Confirmation[]>;

interface Member extends Part {
  readonly part: Part;
  readonly work: Work<Part>;
  resolve(receipt: EffectReceipt): void;
  reject(error: unknown): void;
}

/** Resolves once this part's commit is durable. All parts of one handler must come with the same `work`. */
export function commitShared<Prepared extends Part>(part: Prepared, work: Work<Prepared>): Promise<EffectReceipt> {
  const { attempt } = part;
  const { snapshot, operation, parts, lease } = attempt;
  return new Promise((resolve, reject) => {
    const member: Member = { attempt, part, work: work as Work<Part>, resolve, reject };
    lease.setQueued(true);
    // One that has failed before, or was in a commit that hung, shows by itself whether it is to blame.
    const { attempts, crashes, interruptions } = snapshot;
    if (attempts > 1 + Math.min(crashes, 1) || interruptions > 0) void bisect([member]);
    else void parts.commitQueues.add(operation.handler, member, bisect);
  });
}

/** Answers every member: all together if they commit, and otherwise by halves, until each failure stands alone. */
async function bisect(candidates: readonly Member[]): Promise<void> {
  const members: Member[] = [];
  for (const member of candidates) {
    if (member.attempt.lease.ended) member.reject(member.attempt.lease.ended);
    else members.push(member);
  }
  const [first] = members;
  if (!first) return;
  // What a batch publishes as a whole is dropped if it runs for a rebuild, so new work cannot be in that batch.
  const kinds = groupBy(members, ({ attempt }) => attempt.snapshot.rebuild === undefined);
  if (kinds.size > 1) {
    for (const kind of kinds.values()) await bisect(kind);
    return;
  }

  const group = new GroupTransaction(members.map(({ attempt }) => attempt) as [Attempt, ...Attempt[]]);
  const prepared = members.map(({ part }) => part);
  const { operation, parts } = first.attempt;
  const traced = parts.tracing?.sharedCommit(
    operation.identity.workflow,
    members.map(({ attempt }) => attempt.traced),
  );
  const work = (): Promise<Confirmation[]> => first.work(prepared, group);
  try {
    const receipts = await group.commit(traced ? (): Promise<Confirmation[]> => traced.run(work) : work);
    traced?.end();
    for (const [index, receipt] of receipts.entries()) members[index]?.resolve(receipt);
  } catch (error) {
    traced?.end({}, { type: 'not-committed' });
    // After a failure of the database the commit may have happened, which each member must ask the ledger.
    if (members.length === 1 || group.unsplittable) for (const { reject } of members) reject(error);
    else for (const half of halves(members)) await bisect(half);
  }
}
