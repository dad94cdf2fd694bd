import type { CallResult, Finding } from '@quittance/core';
import { fromNow } from '../database/time.ts';
import { inDoubt } from '../rules/calls.ts';
import { interventionLock, wakeMessages } from '../rules/custody-due.ts';
import type { Sealed } from './data.ts';

// Every statement that stores an answer reads it from the CTE `answer`, whose first eleven values are these.

/** `subject` is SQL for the operation's `id` and whatever else says whose answer it is. Its values start at `$12`. */
export function withAnswer(subject: string): string {
  return `with answer as (
    select $1::text as result, $2::text as effect_id, $3::text as reason, $4::boolean as final, $5::float8 as retry_ms,
           $6::boolean as new_key, decode($7::text, 'base64') as data, $8::boolean as data_encrypted,
           $9::text as data_dropped, $10::text as pending_id, $11::float8 as within_ms, ${subject})`;
}

export function answerValues(answer: CallResult | Finding, { data, dropped }: Sealed): unknown[] {
  const refusal = answer.result === 'not-applied' ? answer : undefined;
  const pending = answer.result === 'pending' ? answer : undefined;
  return [
    answer.result,
    answer.result === 'confirmed' ? answer.effectId : undefined,
    refusal?.reason,
    refusal?.final || undefined,
    refusal?.retryAfterMs,
    refusal?.newKey || undefined,
    data?.base64,
    data?.encrypted,
    dropped,
    pending?.pendingId,
    pending?.withinMs,
  ].map((value) => value ?? null);
}

/** The SET clause that gives call `k` the answer `a`. A second word of the same effect keeps the first one's data. */
export function answeredBy(source: 'attempt' | 'lookup' | 'completion'): string {
  const data = ['data', 'data_encrypted', 'data_dropped'].map(
    (column) =>
      `${column} = case when a.data is null and k.effect_id = a.effect_id then k.${column} else a.${column} end`,
  );
  return `result = a.result, effect_id = a.effect_id, answered_by = '${source}', answered_at = clock_timestamp(),
          reason = a.reason, final = a.final, retry_at = ${fromNow('a.retry_ms')}, new_key = a.new_key, ${data.join(', ')}`;
}

/** An answer can end the doubt of an operation that nobody is working on, whose message waits in custody. */
export function endReview(s: string, condition = 'true'): string[] {
  const settled = `o.id = (select id from answer) and o.state = 'received' and not ${inDoubt(s)} and ${condition}`;
  return [
    `${interventionLock(s).text} from ${s}.operations o where ${settled}`,
    `, freed as (update ${s}.operations o set review_since = null, retry_at = null where ${settled} returning o.id)
     ${wakeMessages(s, '(select id from freed)')}`,
  ];
}
