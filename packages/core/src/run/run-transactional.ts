import { asSkip } from '../handler/skipped.ts';
import type { TransactionalHandler } from '../handler/transactional.ts';
import type { EffectReceipt } from '../ports/ledger/operation.ts';
import type { Attempt } from './attempt.ts';
import { runBatched } from './batch/run-batch.ts';
import { runWrites } from './batch/writes.ts';
import { nothingWritten } from './failure.ts';
import { invoke, unlessDeferred } from './invoke.ts';

export function runTransactional(handler: TransactionalHandler, attempt: Attempt): Promise<EffectReceipt> {
  if (handler.writes) return runWrites(attempt);
  return handler.runBatch ? runBatched(attempt) : runAlone(attempt);
}

async function runAlone(attempt: Attempt): Promise<EffectReceipt> {
  const result = await invoke(attempt, 'run', [attempt.operation.payload], attempt.transactionalContext());
  const skip = asSkip(unlessDeferred('run', result));
  if (!skip && !attempt.wrote) throw nothingWritten('run');
  return attempt.commit({ skipped: skip && attempt.reason(skip.reason), skipsRest: skip?.rest });
}
