import type { Pending } from '../../handler/answers.ts';
import type { ExternalHandler } from '../../handler/external.ts';
import type { Finding } from '../../ports/ledger/calls.ts';
import type { Calls } from '../../ports/ledger/operation.ts';
import type { AttemptFailure } from '../../ports/ledger/store.ts';
import { storable } from '../../privacy/text.ts';
import type { Attempt } from '../attempt.ts';
import { recordResult } from './record-result.ts';

/** Long enough for the message to go into custody, where its wait takes up no room. */
const SHORTEST_WAIT_MS = 100;
/** With no lookup there is nothing to ask, but a deploy may bring one. */
const NO_LOOKUP_MS = 5 * 60_000;

/** Commits the provider's word that it has the call, and waits for the result. */
export async function recordPending(
  handler: ExternalHandler,
  attempt: Attempt,
  { id, withinMs }: Pending,
  from: Finding['from'],
): Promise<AttemptFailure> {
  await recordResult(attempt, { result: 'pending', from, pendingId: id, withinMs });
  attempt.noteDependency('up');
  // A worker of the last release would take the call for lost, and might repeat it.
  const tooEarly = await attempt.parts.ledger.write((store) => store.awaitsFinalize('Waiting for a pending call'));
  if (tooEarly) return { kind: 'review', reason: tooEarly };
  return awaitResult(
    handler,
    attempt,
    { id, leftMs: withinMs },
    from === 'lookup' ? attempt.snapshot.calls : undefined,
  );
}

/** What follows when a pending call still has no result. `trouble` is what kept a lookup from answering. */
export function awaitResult(
  { policy, lookup }: ExternalHandler,
  { parts }: Attempt,
  { id, leftMs }: NonNullable<Calls['pending']>,
  calls: Calls | undefined,
  trouble?: { readonly reason: string; readonly error: unknown },
): AttemptFailure {
  const said = (what: string): string =>
    storable(`The provider has the call as ${storable(id, 200)}, and ${what}.${trouble ? ` ${trouble.reason}` : ''}`);
  if (leftMs <= 0) return { kind: 'review', reason: said('its result is overdue') };
  const asked = (calls?.lookups ?? 0) + 1;
  const delayMs = lookup ? policy.retry.delayMs(asked, parts.runtime.random(), trouble?.error) : NO_LOOKUP_MS;
  return {
    kind: 'pending',
    reason: said('will give its result later'),
    delayMs: Math.min(Math.max(delayMs, SHORTEST_WAIT_MS), leftMs),
  };
}
