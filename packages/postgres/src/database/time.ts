/** SQL for the moment that lies some milliseconds ahead, by the clock as it is when the expression runs. */
export function fromNow(ms: string): string {
  return `clock_timestamp() + (${ms})::float8 * interval '1 millisecond'`;
}

/** SQL for a timestamp as milliseconds since 1970, which no setting of the session can change. */
export function epochMs(timestamp: string): string {
  return `floor(extract(epoch from ${timestamp}) * 1000)::float8`;
}
