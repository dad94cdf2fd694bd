import type { InFlight } from '../delivery/in-flight.ts';
import { isApartFrom } from '../delivery/read-operation.ts';
import { nameOf } from '../explain/words.ts';
import type { CustodyCause, CustodyTerms } from '../ports/ledger/custody.ts';
import { type BoundOperation, type Identity, isSameOperation } from '../ports/ledger/operation.ts';
import { storable } from '../privacy/text.ts';

/** A deploy gets this long to bring a worker whose code serves the message. A person is told meanwhile. */
const DEPLOY_MS = 3_600_000;
const AGAIN_MS = 30_000;

/** What the deployed code reads a message as, at one of its steps. */
export interface Reading {
  readonly workflow: string;
  /** Absent where the step refuses the message. */
  readonly identity: Identity | undefined;
  /** Why the list would stop at this step, where that is known beforehand. */
  readonly obstacle?: string | undefined;
}

/**
 * The operation to which a message is bound, and which these steps would leave undone or do again under another name.
 * A finished one may be left out, as when its handler was removed, unless a new step could be it under a new name. Once
 * one has ended the list, no new step may run.
 */
export function checkBinding(
  bound: readonly BoundOperation[],
  readings: readonly Reading[],
): BoundOperation | undefined {
  const missing = bound.filter((operation) => !readings.some((reading) => leadsTo(reading, operation)));
  const unfinished = missing.find(({ finished }) => !finished);
  if (unfinished) return unfinished;
  const overrun = bound.find((operation) => operation.endsList && runsNewStepBefore(operation, bound, readings));
  if (overrun || missing.length === 0) return overrun;

  // Two workers of a rolling deploy can each have begun the same step under a name of its own.
  const rival = missing.find(({ isLastCall }) => isLastCall);
  const isDone = (reading: Reading): boolean => bound.some((each) => each.finished && leadsTo(reading, each));
  if (rival && !readings.every(isDone)) return rival;

  const stop = readings.findIndex((reading) => bound.some((each) => !each.finished && leadsTo(reading, each)));
  const mayRepeat = (reading: Reading, index: number): boolean =>
    !bound.some((operation) => leadsTo(reading, operation)) &&
    (stop < 0 || index < stop || missing.some(({ identity }) => identity.workflow === reading.workflow));
  return readings.some(mayRepeat) ? missing[0] : undefined;
}

/** Whether a step that the message has not been to would run before the list comes to this operation, if it ever does. */
function runsNewStepBefore(
  operation: BoundOperation,
  bound: readonly BoundOperation[],
  readings: readonly Reading[],
): boolean {
  const first = readings.find(
    (reading) => leadsTo(reading, operation) || !bound.some((each) => each.finished && leadsTo(reading, each)),
  );
  return first !== undefined && !leadsTo(first, operation);
}

/**
 * The unfinished operation that these steps would stop short of, after they had run a new one. That step would bind the
 * message too, so that neither this code nor the code before it could finish it. With no new step ahead of it, an obstacle
 * is left to its own turn.
 */
export function checkObstacles(
  bound: readonly BoundOperation[],
  readings: readonly Reading[],
): { readonly operation: BoundOperation; readonly obstacle: string } | undefined {
  const stop = readings.findIndex(({ obstacle }) => obstacle !== undefined);
  const obstacle = readings[stop]?.obstacle;
  const isNew = (reading: Reading): boolean => !bound.some((each) => leadsTo(reading, each));
  if (obstacle === undefined || !readings.slice(0, stop).some(isNew)) return undefined;
  const rest = readings.slice(stop);
  const operation = bound.find((each) => !each.finished && rest.some((reading) => leadsTo(reading, each)));
  return operation && { operation, obstacle };
}

/** The reading of a step that refuses the message. */
export function refusedReading(workflow: string, reason: string): Reading {
  return { workflow, identity: undefined, obstacle: `the deployed code refuses it: ${reason.replace(/\.$/, '')}` };
}

/** A step that refuses the message runs nothing, and stops the list. */
function leadsTo({ workflow, identity }: Reading, operation: BoundOperation): boolean {
  if (identity === undefined) return workflow === operation.identity.workflow;
  return isSameOperation(operation.identity, identity) || isApartFrom(operation.identity, identity);
}

/** Keeps a message whose operation this worker's code cannot take up, for another worker or for a person. */
export function unservedTerms(
  inFlight: InFlight,
  { operationId, identity }: Pick<BoundOperation, 'operationId' | 'identity'>,
  why: string,
): CustodyTerms {
  return {
    cause: 'unrouted',
    reason: storable(`It belongs to ${nameOf(identity)}, but ${why}.`),
    operationId,
    dueInMs: dueForAnotherWorker(inFlight, 'unrouted'),
    holdsFollowers: true,
  };
}

/** When to offer a message again that a worker with other code may serve, as during a rolling deploy. */
export function dueForAnotherWorker(inFlight: InFlight, cause: CustodyCause): number | undefined {
  return inFlight.waitedMs(cause) < DEPLOY_MS ? AGAIN_MS : undefined;
}
