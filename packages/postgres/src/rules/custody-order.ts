/** SQL for whether a custody row keeps the later messages of its ordering key waiting. */
export function makesFollowersWait(row: string): string {
  return `(${row}.due_at is not null or ${row}.holds_followers)`;
}
