/** SQL for the moment that lies some milliseconds ahead, by the clock as it is when the expression runs. */
export function fromNow(ms: string): string {
  return `clock_timestamp() + (${ms})::float8 * interval '1 millisecond'`;
}

/** SQL for a timestamp as milliseconds since 1970, which no setting of the session can change. */
export function epochMs(timestamp: string): string {
  return `floor(extract(epoch from ${timestamp}) * 1000)::float8`;
}

/** SQL for a timestamp as whole microseconds since 1970, which is all the precision that it has. */
export function epochMicros(timestamp: string): string {
  return `(extract(epoch from ${timestamp}) * 1000000)::bigint`;
}

/** SQL for the timestamp that `epochMicros` gave as these digits. */
export function fromMicros(digits: string): string {
  return `('epoch'::timestamptz + '${digits} microseconds'::interval)`;
}
