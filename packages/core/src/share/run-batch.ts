import { Refusal } from '../decode/refusal.ts';
import { PermanentError, QuittanceError } from '../errors.ts';
import { withTx } from '../handler/driver.ts';
import type { BatchContext, BatchMember } from '../handler/shared-commit.ts';
import { skipReason } from '../handler/skipped.ts';
import type { TransactionalHandler } from '../handler/transactional.ts';
import { readOperation } from '../identify/read-operation.ts';
import { LazyOutbox } from '../outbox/lazy-outbox.ts';
import type { Standing } from '../ports/ledger/standing.ts';
import type { Confirmation } from '../ports/ledger/transaction.ts';
import { reasonFor } from '../reserve/operation.ts';
import type { Attempt } from '../run/attempt.ts';
import { nothingWritten } from '../run/ending.ts';
import { withFields } from '../worker/logging.ts';
import { commitShared, type Part } from './commit-shared.ts';
import type { GroupTransaction } from './group-transaction.ts';

type RunBatch = NonNullable<TransactionalHandler['runBatch']>;

interface Batched extends Part {
  readonly runBatch: RunBatch;
  /** Whether an earlier call was given its payload, and so may have changed it. */
  given: boolean;
  published: boolean;
}

/** Gives the message to the handler's next batch. */
export async function runBatched(runBatch: RunBatch, attempt: Attempt): Promise<Standing> {
  const part: Batched = { attempt, runBatch, given: false, published: false };
  const confirmed = await commitShared(part, runAll);
  if (part.published) attempt.pipeline.relay?.nudge();
  return confirmed;
}

async function runAll(parts: Batched[], group: GroupTransaction): Promise<Confirmation[]> {
  const first = parts[0] as Batched;
  const { pipeline, operation, awaitsPublication } = first.attempt;
  const { tx } = group.transaction;
  const payloads = first.given ? await Promise.all(parts.map(readAfresh)) : parts.map(giveAway);
  const common = new LazyOutbox(() => tx, pipeline, undefined);
  const outboxes: LazyOutbox[] = [];
  let members: BatchMember[] | undefined;

  const context: Omit<BatchContext, 'tx'> = {
    outbox: common.outbox,
    signal: group.signal,
    log: withFields(pipeline.log, { workflow: operation.identity.workflow }),
    progress: () => group.advance(),
    get members(): BatchMember[] {
      members ??= parts.map(({ attempt }, index) => {
        outboxes[index] = new LazyOutbox(() => tx, pipeline, attempt);
        return attempt.context({ outbox: outboxes[index].outbox });
      });
      return members;
    },
  };
  const skipped = skipReason(
    await withTx(operation.handler.policy, tx, (own) => first.runBatch(payloads, Object.assign(context, { tx: own }))),
  );

  const used = [common, ...outboxes].filter((outbox) => outbox.used);
  await Promise.all(used.map((outbox) => outbox.finished()));
  if (skipped === undefined && !group.transaction.used) throw nothingWritten('runBatch');
  if (common.used && awaitsPublication) {
    throw new PermanentError(
      "With ackAfter: 'publication', each entry must belong to the message whose ack waits for it. Use members[i].outbox.",
    );
  }
  first.published = used.length > 0;
  return parts.map(({ attempt }, index) =>
    attempt.confirmation({ skipped: skipped && reasonFor(attempt.operation, skipped) }, outboxes[index]),
  );
}

function giveAway(part: Batched): unknown {
  part.given = true;
  return part.attempt.operation.payload;
}

async function readAfresh({ attempt: { operation, pipeline } }: Batched): Promise<unknown> {
  const again = await readOperation(operation.held, operation, pipeline);
  if (!(again instanceof Refusal)) return again.payload;
  throw again.cause === 'codec-unavailable'
    ? new QuittanceError('CODEC_UNAVAILABLE', again.reason)
    : new Error(again.reason);
}
