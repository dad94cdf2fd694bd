// The rows of a consumer and an ordering key that make followers wait are a line, and only its head may run. A claim
// checks that itself. The marks only spare it from stepping over the same followers again and again:
//
// - A claim that meets followers locks their head and marks it `head`. It marks them `follower`, which takes them out
//   of the index that claims read.
// - When a row that is marked `head` leaves its line, by whatever statement of whichever release, a trigger adds the
//   key to `custody_wakeups`.
// - A claim removes that row only as it marks the line's new head, or finds the line empty.
//
// So every `follower` has a `head` before it or a wake-up, and none can be stranded. No step waits for a lock.

/** SQL for whether a custody row keeps the later messages of its ordering key waiting. It matches an index's predicate. */
export function makesFollowersWait(row: string): string {
  return `(${row}.due_at is not null or ${row}.holds_followers)`;
}

/** SQL for whether a row has a due time, and is not known to wait behind another. It matches an index's predicate. */
export function isScheduled(row: string): string {
  return `(${row}.due_at is not null and ${row}.marked_as is distinct from 'follower')`;
}

/**
 * SQL for the id of the head of a line, or null if it is empty. Given `consumer =`, the planner could take another
 * index, and with a hot key its statistics tell it to. Only one index can serve this comparison and this order.
 */
export function headOf(s: string, consumer: string, orderingHash: string): string {
  return `(select case when head.consumer = ${consumer} then head.id end from ${s}.custody head
           where (head.ordering_hash, head.consumer) >= (${orderingHash}, ${consumer})
             and head.ordering_hash <= ${orderingHash} and ${makesFollowersWait('head')}
           order by head.ordering_hash, head.consumer, head.id limit 1)`;
}
