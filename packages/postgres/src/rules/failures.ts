// A custody row's `changed_by` is the transaction that stored it, or that last made, ended or altered it as a dead
// letter. Neither an id nor a time can say what a reader saw, since both are chosen before the commit.

/** SQL for when dead letter `c` last failed. One that was stored as a dead letter has no time of its own for that. */
export const FAILED_AT = 'coalesce(c.failed_at, c.cause_since)';

/** SQL for the error of custody row `c`. It matches an index of the dead letters. */
export function errorOf(s: string): string {
  return `${s}.error_id(c.cause, c.reason)`;
}

/** SQL for the id of a group: its error, and then its workflow, or its consumer where it has none. */
export function groupId(error: string, workflow: string, consumer: string): string {
  return `lpad(to_hex(${error}), 12, '0') || '-' || ${groupPlace(workflow, consumer)}`;
}

export function groupPlace(workflow: string, consumer: string): string {
  return `left(md5(coalesce('workflow ' || ${workflow}, 'consumer ' || ${consumer})), 8)`;
}

/** SQL for a row's id and its last change, as text. */
export function versionOf(row: string): string {
  return `concat(${row}.id, ':', ${row}.changed_by)`;
}

/**
 * SQL for whether custody row `c` is as it was in a snapshot that was taken `at` some time. Not for a statement that
 * locks rows. After a failover that lost commits, transaction ids are used again, and only the time tells. A row from
 * a dump may name a transaction that this server has not come to, and is older than any snapshot of it.
 */
export function isUnchangedSince(snapshot: string, at: string): string {
  return `(greatest(c.stored_at, c.cause_since, c.failed_at) <= ${at}
           and (c.changed_by is null or pg_visible_in_snapshot(c.changed_by, ${snapshot})
                or not pg_visible_in_snapshot(c.changed_by, (select pg_current_snapshot()))))`;
}
