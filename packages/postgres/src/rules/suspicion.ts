import { tombstoneOf } from './tombstones.ts';

/** A broker's clock may be this far ahead of the ledger's. */
const SKEW = `interval '5 seconds'`;

/** SQL for how a loss names the `tenant` of row `alias`. It is a hash, so that it can outlast an erasure. */
export function lossTenantOf(alias: string): string {
  return tombstoneOf(alias, { workflow: `''`, key: `''` });
}

/** SQL for whether loss `l` may have taken commits of the `tenant` of row `alias`. One that names no tenant is of all. */
export function mayHaveHit(alias: string): string {
  return `not l.nothing_lost and (l.tenant is null or coalesce(l.tenant = ${lossTenantOf(alias)}, true))`;
}

/** SQL for what is known of a message. */
interface Suspect {
  /** Its broker's time and its own, either of which may be null. */
  readonly times: string;
  readonly storedAt: string;
  /** Whether it is known not to have run itself. It then gets no allowance for skew, which would hold up new traffic. */
  readonly isFirst: string;
  /** The key that it is about to be sent under. A loss is allowed for once under each, since a lookup asks by key. */
  readonly providerKey?: string;
}

/**
 * SQL for one row that spans the losses in which operation `o` may have made a call, but for those that have been allowed
 * for. It has nulls if there are none. Any message that existed by a span's end may have a copy that ran in it, and so may
 * one with no time at all. A dismissal changes nothing here, unless it says that nothing was lost.
 */
export function suspectedLosses(
  s: string,
  { times, storedAt, isFirst, providerKey = 'k.provider_key' }: Suspect,
): string {
  return `
    (select max(l.id) as loss_id, min(l.since) as since, max(l.until) as until from ${s}.losses l
     where ${mayHaveHit('o')}
       and (o.created_at <= l.since or ${storedAt} <= l.until
            or coalesce(least(${times}), '-infinity') <= l.until + case when ${isFirst} then interval '0' else ${SKEW} end)
       and not exists (
         select from ${s}.calls k
         where k.operation_id = o.id and k.fence <> o.fence
           and ((k.loss_id >= l.id or k.at > l.until) and k.provider_key = ${providerKey}
                or k.answered_by = 'person' and k.answered_at > l.until)))`;
}
