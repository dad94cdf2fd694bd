import { hasCode, isPermanent, messageOf, QuittanceError } from '../errors.ts';
import { runExternal } from '../external/run-external.ts';
import type { Standing } from '../ports/ledger/standing.ts';
import type { Ending } from '../ports/ledger/store.ts';
import { isConfirmed } from '../reserve/decide.ts';
import { reasonFor } from '../reserve/operation.ts';
import { waitAtMost } from '../time/waiting.ts';
import type { Attempt } from './attempt.ts';
import { endingOf, framesOf, isInterruption } from './ending.ts';
import { report, tellBreaker } from './report.ts';
import { runReproducible } from './run-reproducible.ts';
import { runTransactional } from './run-transactional.ts';

/** Runs a handler under its lease, and returns where the ledger says the operation then stands. */
export async function runAttempt(attempt: Attempt): Promise<Standing> {
  const { operation, lease } = attempt;
  const { runtime, reservations } = attempt.pipeline;
  const { held } = operation;
  let work: Promise<Standing | Ending> | undefined;
  let ending: Ending;
  let stack: string | undefined;
  try {
    const result = await new Promise<Standing | Ending>((resolve, reject) => {
      lease.listener = {
        beat: (): void => attempt.stake?.keepAlive(),
        ended: (reason: QuittanceError): void => {
          void attempt.stake?.rollBack();
          reject(reason);
        },
      };
      reservations.keep(lease);
      held.onLost = (): void => {
        // To cut an outside call short would turn an outcome that is about to be known into an unknown one.
        if (!attempt.endingIfCut) lease.end(new QuittanceError('LEASE_LOST', 'The broker took the delivery back.'));
      };
      if (held.lost) return held.onLost();
      if (held.recalled) return lease.end(new QuittanceError('STOPPING', 'The delivery was recalled before it ran.'));
      work = attempt.traced ? attempt.traced.run(() => perform(attempt)) : perform(attempt);
      work.then(resolve, reject);
    });
    if (!('kind' in result)) return report(attempt, result);
    ending = result;
  } catch (error) {
    const interrupted = lease.ended
      ? isInterruption(lease.ended) || attempt.inCompany
      : attempt.stake?.interrupted || hasCode(error, 'LEDGER_MISCONFIGURED') || hasCode(error, 'CODEC_UNAVAILABLE');
    ending = attempt.endingIfCut?.(reasonFor(operation, messageOf(error))) ?? endingOf({ error, interrupted }, attempt);
    stack = framesOf(error);
    if (!interrupted && !isPermanent(error)) attempt.sign = 'down';
    await Promise.all([attempt.stake?.rollBack(), lease.ended && work && waitAtMost(runtime, lease.noticeMs, work)]);
  } finally {
    reservations.drop(lease);
    held.onLost = undefined;
  }
  // Before the write, in which time other messages would start.
  tellBreaker(attempt, attempt.sign);
  const after = await attempt.pipeline.books.write((store) =>
    store.release(lease.reservation, ending, lease.checkpoint),
  );
  // A commit whose reply was lost shows here, and is no failure.
  return report(attempt, after, isConfirmed(after) ? undefined : { ending, stack });
}

function perform(attempt: Attempt): Promise<Standing | Ending> {
  const { handler } = attempt.operation;
  switch (handler.kind) {
    case 'transactional':
      return runTransactional(handler, attempt);
    case 'external':
      return runExternal(handler, attempt);
    case 'reproducible':
      return runReproducible(handler, attempt);
  }
}
