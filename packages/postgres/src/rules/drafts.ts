import { hasLastVersion } from '../database/finalized.ts';
import { dollarQuoted } from '../database/schema.ts';
import { mayStillLand } from './calls.ts';
import { hasIncident } from './prunable.ts';

/** SQL for whether the draft of a custody row waits for a worker. Whatever else makes the row due sets the draft aside. */
export function hasPendingDraft(row: string): string {
  return `((${row}.draft_at = ${row}.cause_since and ${row}.due_at is not null and ${row}.draft ->> 'refusal' is null) is true)`;
}

/** SQL for whether a draft waits to take the place of the operation that has this id. */
export function awaitsReplacement(s: string, operationId: string): string {
  return `exists (select from ${s}.custody x
                  where x.operation_id = ${operationId} and ${hasPendingDraft('x')} and (x.draft ->> 'replaces')::boolean offset 0)`;
}

/** SQL for the sentence of the first condition that holds, or else null. */
export function firstThatHolds(...cases: ReadonlyArray<readonly [condition: string, sentence: string]>): string {
  return `case ${cases.map(([condition, sentence]) => `when ${condition} then ${dollarQuoted(sentence)}`).join('\n')} end`;
}

/** SQL for why no other payload may take the place of operation `o`. Null only for a failure that had no effect. */
export function whyIrreplaceable(s: string): string {
  const hasCall = (condition: string): string =>
    `exists (select from ${s}.calls k where k.operation_id = o.id and (${condition}) offset 0)`;
  const makesCalls = `o.first_intent_at is not null
    or (select terms ->> 'kind' from ${s}.contracts where hash = o.contract) = 'external'`;
  // A presumed call is looked up under one provider key, and a replacement would change that key.
  const mayHaveLostCall = `exists (
    select from ${s}.losses l where not l.nothing_lost and (${makesCalls})
      and not ${hasCall(`k.loss_id >= l.id or k.at > l.until or k.answered_by = 'person' and k.answered_at > l.until`)})`;
  const hasPublished = `(select count(*) from ${s}.outbox entry where entry.operation_id = o.id) > 0`;
  return firstThatHolds(
    [
      `o.effect_id is not null or o.rebuilt or ${hasCall(`k.result = 'confirmed'`)}`,
      'The operation has had its effect.',
    ],
    [`o.on_failure_at is not null or o.handled is not null`, "The operation's onFailure has committed."],
    [hasPublished, 'The operation has added a message to the outbox.'],
    [hasCall('k.result is null'), 'The operation has a call whose outcome is not known.'],
    [`o.state <> 'terminal-failure'`, 'The operation has not failed for good.'],
    [
      hasCall(`k.answered_by <> 'attempt' and k.pending_id is null and ${mayStillLand(s)}`),
      'A call of the operation may still be on its way to the provider. Try again after its deadline.',
    ],
    [hasIncident(s), 'The operation has an incident, which must be dismissed first.'],
    [
      mayHaveLostCall,
      'The ledger has lost commits, and a call of the operation may have been among them. Redrive it first, so that the provider is asked.',
    ],
    [
      `o.first_intent_at is not null and not ${hasLastVersion(s)}`,
      'Its next call needs a new provider key, and so a finalized upgrade. Run: quittance migrate --finalize',
    ],
  );
}
