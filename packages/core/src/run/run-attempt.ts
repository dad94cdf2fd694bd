import { isPermanent, operationGone, QuittanceError, RefusedStatement, StaleView } from '../errors.ts';
import { asAnswer } from '../handler/answers.ts';
import { REFUSAL_RETRY_MS } from '../ledger/availability.ts';
import type { EffectReceipt, OperationSnapshot } from '../ports/ledger/operation.ts';
import type { AttemptFailure, Release } from '../ports/ledger/store.ts';
import { backoff, waitAtMost } from '../time/waiting.ts';
import type { Attempt, AttemptResult } from './attempt.ts';
import { restoreEffect } from './external/record-result.ts';
import { runExternal } from './external/run-external.ts';
import { failureOf, framesOf, wasInterrupted } from './failure.ts';
import { awaitsProvider } from './phase.ts';
import { report, reportCompensation, tellBreaker, warnOfNoWrite } from './report.ts';
import { runOnFailure } from './run-on-failure.ts';
import { runReproducible } from './run-reproducible.ts';
import { runTransactional } from './run-transactional.ts';

/**
 * Runs a handler under its lease. Returns the receipt of its commit, or else where the operation then stands. Throws a
 * `RefusedStatement` if the database will not let it go on.
 */
export async function runAttempt(attempt: Attempt): Promise<EffectReceipt | OperationSnapshot> {
  const { operation, lease } = attempt;
  const { runtime, reservations } = attempt.parts;
  const { inFlight } = operation;

  let work: Promise<AttemptResult> | undefined;
  let failure: AttemptFailure;
  let stack: string | undefined;
  let stale: StaleView | undefined;
  let refusal: RefusedStatement | undefined;
  try {
    const result = await new Promise<AttemptResult>((resolve, reject) => {
      lease.listener = {
        beat: (): void => attempt.handle?.keepAlive(),
        ended: (reason: QuittanceError): void => {
          void attempt.handle?.rollBack();
          reject(reason);
        },
      };
      reservations.keep(lease);
      const onLost = (): void => {
        // To cut an outside call short would turn an outcome that is about to be known into an unknown one.
        if (awaitsProvider(attempt.phase)) return;
        lease.end(new QuittanceError('LEASE_LOST', 'The broker took the delivery back.'));
      };
      inFlight.onLost(onLost);
      if (inFlight.lost) return onLost();
      if (inFlight.cancelled)
        return lease.end(new QuittanceError('STOPPING', 'The delivery was cancelled before it ran.'));
      work = attempt.traced ? attempt.traced.run(() => perform(attempt)) : perform(attempt);
      work.then(resolve, reject);
    });
    if (!('kind' in result)) {
      report(attempt);
      if (result.wroteNothing) warnOfNoWrite(attempt);
      return result;
    }
    failure = result;
  } catch (error) {
    failure = failureOf(error, attempt);
    stack = framesOf(error);
    if (error instanceof StaleView) stale = error;
    if (error instanceof RefusedStatement) refusal = error;
    if (!wasInterrupted(error, attempt) && !isPermanent(error) && !asAnswer(error)) attempt.noteDependency('down');
    await Promise.all([attempt.handle?.rollBack(), lease.ended && work && waitAtMost(runtime, lease.noticeMs, work)]);
  } finally {
    reservations.drop(lease);
    inFlight.onLost(undefined);
  }

  // Before the write, in which time other messages would start.
  tellBreaker(attempt, attempt.dependency);
  const message = inFlight.row ? undefined : inFlight.delivery;
  const after = await release(attempt, {
    reservation: lease.reservation,
    failure,
    runsOnFailure: operation.handler.onFailure !== undefined && !attempt.failure && !attempt.snapshot.rebuild,
    checkpoint: lease.checkpoint,
    message,
  });
  if (after instanceof RefusedStatement) {
    report(attempt, { failure, stack, inReview: false });
    throw after;
  }
  if (!after) stale = operationGone();
  // A commit whose reply was lost shows here, and is no failure.
  if (attempt.failure && after?.failure?.committed) reportCompensation(attempt, after);
  else report(attempt, after?.receipt ? undefined : { failure, stack, inReview: after?.calls?.inReview === true });
  const { phase } = attempt;
  if (phase.name === 'recording' && !after?.receipt && after?.calls?.effectId === undefined) {
    await restoreEffect(attempt, phase.effect);
    stale ??= new StaleView("The ledger had lost the provider's answer.");
  }
  if (stale || !after) throw stale;
  if (refusal && !after.receipt) throw refusal;
  return after;
}

/**
 * One that is refused is repeated with no slot, until the cap. To give it up leaves the operation as a crash would: its
 * reservation runs out, and its calls keep whatever results they have.
 */
async function release(
  { operation: { inFlight }, lease, parts: { runtime, ledger, buffer } }: Attempt,
  request: Release,
): Promise<OperationSnapshot | undefined | RefusedStatement> {
  const givesUpAt = runtime.now() + lease.policy.capMs;
  for (let refusals = 1; ; refusals++) {
    const after = await ledger.releases.add(request);
    if (!(after instanceof RefusedStatement) || inFlight.cancelled || runtime.now() >= givesUpAt) return after;
    inFlight.letGo();
    const pauseMs = backoff(runtime, refusals, 50, REFUSAL_RETRY_MS);
    await buffer.whileWaiting(
      inFlight,
      inFlight.wait<void>((done) => runtime.after(pauseMs, done)),
    );
  }
}

function perform(attempt: Attempt): Promise<AttemptResult> {
  const hasEarlierSteps = attempt.operation.inFlight.receipts.length > 0;
  return hasEarlierSteps ? attempt.readResults().then(() => runHandler(attempt)) : runHandler(attempt);
}

function runHandler(attempt: Attempt): Promise<AttemptResult> {
  if (attempt.failure) return runOnFailure(attempt, attempt.failure);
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
