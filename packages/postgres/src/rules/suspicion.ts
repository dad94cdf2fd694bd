/** A broker's clock may be this far ahead of the ledger's. */
const SKEW = `interval '5 seconds'`;

/**
 * SQL for whether a message, or a copy of it, may have run in the span of loss `l`. Any that existed by the span's end may
 * have, and so may one with no time at all. `times` are its broker's and its own. Where `isFirst` holds it has not run
 * itself, so it gets no allowance for skew, which would only hold up new traffic.
 */
export function mayHaveRunInLoss(times: string, isFirst = 'false'): string {
  return `(not l.nothing_lost
           and coalesce(least(${times}), '-infinity') <= l.until + case when ${isFirst} then interval '0' else ${SKEW} end)`;
}
