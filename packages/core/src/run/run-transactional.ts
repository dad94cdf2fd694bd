import { skipReason } from '../handler/skipped.ts';
import type { TransactionalHandler } from '../handler/transactional.ts';
import type { Standing } from '../ports/ledger/standing.ts';
import { reasonFor } from '../reserve/operation.ts';
import { runBatched } from '../share/run-batch.ts';
import { runWrites } from '../share/writes.ts';
import type { Attempt } from './attempt.ts';
import { nothingWritten } from './ending.ts';

type Run = NonNullable<TransactionalHandler['run']>;

export function runTransactional(handler: TransactionalHandler, attempt: Attempt): Promise<Standing> {
  if (handler.writes) return runWrites(handler.writes, attempt);
  if (handler.runBatch) return runBatched(handler.runBatch, attempt);
  return runAlone(handler.run as Run, attempt);
}

async function runAlone(run: Run, attempt: Attempt): Promise<Standing> {
  const { operation } = attempt;
  const skipped = skipReason(await attempt.inTransaction((context) => run(operation.payload, context)));
  if (skipped === undefined && !attempt.wrote) throw nothingWritten('run');
  return attempt.commit({ skipped: skipped === undefined ? undefined : reasonFor(operation, skipped) });
}
