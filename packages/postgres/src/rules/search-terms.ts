// One more index on `operations` would cost every message a tenth more. So what people look an operation up by is
// hashed to terms, and those are stored in bulk, once for each segment of consecutive ids:
//
// - `search_buckets` has a row for each segment and bucket, with that bucket's terms and the id beside each.
// - An operation that is open when its segment is written, or changes later, is on the list of unfinished ones. Its
//   terms go into `search_late_terms` as it leaves that list.
// - What is past the last segment, or on that list, has to be read.
//
// A term only names candidates. Whoever asks checks each against its operation, so a stale one does no harm.

export const SEGMENT_IDS = 32_768;
/** A power of two, at which a row is small enough to stay in its page. */
export const BUCKETS = 1024;
/** The lengths of the ends of a key that are terms, the longest first. */
export const ENDING_LENGTHS = [16, 8, 4] as const;

/** The terms of an operation that was not acknowledged, which are rare unless its broker gives acks no reply. */
export const STATE_TERMS = { ackPending: '1', notAcked: '2' } as const;

/** SQL for text with its ASCII letters in lower case, whatever the database's locale. */
export function folded(text: string): string {
  return `lower(${text} collate "C")`;
}

/** SQL for the term of some text. The indexes on calls, deliveries and custody are on this expression too. */
export function termOf(text: string): string {
  return `hashtext(${folded(text)})`;
}

/** SQL for what a delivery is known by. The steps of a list share it, even where their message has no id. */
export function messageOf(messageId: string, deliveryId: string): string {
  return `coalesce(${messageId}, ${deliveryId}::text)`;
}

/** A query for each `term` of some operations `o`, with its `id`. An outside effect is found through its call. */
export function termsOf(operations: string): string {
  const terms = [
    termOf(messageOf('o.message_id', 'o.delivery_id')),
    `case when o.first_intent_at is null then ${termOf('o.effect_id')} end`,
    ...ENDING_LENGTHS.map(
      (length) => `case when octet_length(o.key) > ${length} then ${termOf(`right(o.key, ${length})`)} end`,
    ),
    `case o.state when 'acknowledged' then null
                  when 'ack-pending' then ${STATE_TERMS.ackPending} else ${STATE_TERMS.notAcked} end`,
  ];
  return `select * from (select unnest(array[${terms.join(', ')}]) as term, o.id from ${operations}) every
          where term is not null`;
}

/** SQL for the last id of the last segment. */
export function indexedTo(s: string): string {
  return `(select coalesce(max(indexed_to), 0) from ${s}.unfinished_cursor)`;
}

/** A query for the `id` of each operation that was stored under a term. It reads one row for each segment. */
export function idsWithTerm(s: string, term: string): string {
  return `
    select b.ids[place] as id
    from (select terms, ids from ${s}.search_buckets where bucket = (${term} & ${BUCKETS - 1}) order by last_id desc offset 0) b,
         unnest(array_positions(b.terms, ${term})) place
    union all
    select operation_id from ${s}.search_late_terms where term = ${term}`;
}

/** A query for the `id` of each operation of the segments that may be open, failed, or confirmed with no ack. */
export function notAckedIds(s: string): string {
  return `${idsWithTerm(s, STATE_TERMS.notAcked)} union all select operation_id from ${s}.unfinished`;
}

/** A statement that stores the terms of those operations in the CTE `finished` whose segment has been written. */
export function addLateTerms(s: string, finished: string, lastIndexed: string): string {
  const operations = `${s}.operations o
    where o.id = any(array(select operation_id from ${finished} where operation_id <= ${lastIndexed}))`;
  return `insert into ${s}.search_late_terms (term, operation_id) ${termsOf(operations)} on conflict do nothing`;
}
