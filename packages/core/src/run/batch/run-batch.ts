import { Refusal } from '../../decode/refusal.ts';
import { readOperation } from '../../delivery/read-operation.ts';
import { PermanentError, QuittanceError } from '../../errors.ts';
import type { BatchContext, BatchMember } from '../../handler/shared-commit.ts';
import { asSkip } from '../../handler/skipped.ts';
import { withFields } from '../../observe/logging.ts';
import { LazyOutbox } from '../../outbox/lazy-outbox.ts';
import type { EffectReceipt } from '../../ports/ledger/operation.ts';
import type { Confirmation } from '../../ports/ledger/transaction.ts';
import type { Attempt } from '../attempt.ts';
import { nothingWritten } from '../failure.ts';
import { invoke, unlessDeferred } from '../invoke.ts';
import { commitShared, type Part } from './commit-shared.ts';
import type { GroupTransaction } from './group-transaction.ts';

interface Batched extends Part {
  /** Whether an earlier call was given its payload, and so may have changed it. */
  given: boolean;
  published: boolean;
}

/** Gives the message to the handler's next batch. */
export async function runBatched(attempt: Attempt): Promise<EffectReceipt> {
  const part: Batched = { attempt, given: false, published: false };
  const receipt = await commitShared(part, runAll);
  if (part.published) attempt.parts.relay?.nudge();
  return receipt;
}

async function runAll(batch: Batched[], group: GroupTransaction): Promise<Confirmation[]> {
  const first = batch[0] as Batched;
  const { parts, operation, awaitsPublication } = first.attempt;
  const { tx } = group.transaction;
  const payloads = first.given ? await Promise.all(batch.map(readAfresh)) : batch.map(giveAway);

  const common = new LazyOutbox(() => tx, parts, undefined, first.attempt.snapshot.rebuild !== undefined);
  const outboxes: LazyOutbox[] = [];
  let members: BatchMember[] | undefined;

  const context: BatchContext = {
    tx,
    outbox: common.outbox,
    complete: first.attempt.completeIn(group.transaction),
    signal: group.signal,
    log: withFields(parts.fullLog, { workflow: operation.identity.workflow }),
    progress: () => group.advance(),
    get members(): BatchMember[] {
      members ??= batch.map(({ attempt }, index) => {
        outboxes[index] = new LazyOutbox(() => tx, parts, attempt);
        return attempt.context({ outbox: outboxes[index].outbox });
      });
      return members;
    },
  };
  const operations = batch.map(({ attempt }) => attempt.operation);
  const caller = { operation, operations, parts, transaction: group.transaction };
  const skip = asSkip(unlessDeferred('runBatch', await invoke(caller, 'runBatch', [payloads], context)));

  const used = [common, ...outboxes].filter((outbox) => outbox.used);
  await Promise.all(used.map((outbox) => outbox.finished()));
  if (!skip && !group.transaction.used) throw nothingWritten('runBatch');
  if (common.used && awaitsPublication) {
    throw new PermanentError(
      "With ackAfter: 'publication', each entry must belong to the message whose ack waits for it. Use members[i].outbox.",
    );
  }
  first.published = used.length > 0;
  const effect = { skipped: skip && first.attempt.reason(skip.reason), skipsRest: skip?.rest };
  return batch.map(({ attempt }, index) => attempt.confirmation(effect, outboxes[index]));
}

function giveAway(part: Batched): unknown {
  part.given = true;
  return part.attempt.operation.payload;
}

async function readAfresh({ attempt: { operation, parts } }: Batched): Promise<unknown> {
  const again = await readOperation(operation.inFlight, operation, parts);
  if (!(again instanceof Refusal)) return again.payload;
  throw again.cause === 'codec-unavailable'
    ? new QuittanceError('CODEC_UNAVAILABLE', again.reason)
    : new Error(again.reason);
}
