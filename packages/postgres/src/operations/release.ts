import type { OperationSnapshot, Release } from '@quittance/core';
import { columns } from '../database/columns.ts';
import { joinsList } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { contentHashInHex } from '../database/stored-message.ts';
import { fromNow } from '../database/time.ts';
import { GIVEN_UP_AS, giveUp, inDoubt } from '../rules/calls.ts';
import { serialPart } from '../rules/operation-id.ts';
import { extended, readSnapshots, toSnapshot } from '../rules/snapshot.ts';

export async function release(db: LedgerDb, releases: readonly Release[]): Promise<(OperationSnapshot | undefined)[]> {
  const s = db.schema.sql;
  const ids = releases.map(({ reservation }) => serialPart(reservation.operationId));
  const owners = releases.map(({ reservation }) => reservation.owner);
  // The lock waits out a commit that is under way. Taking it also writes to the log, so this transaction's own commit
  // waits until the one that it read has reached the synchronous standbys.
  const lock: Query = {
    text: `select from ${s}.operations where id = any($1::bigint[]) order by id for no key update`,
    values: [ids],
  };
  const madeCall = `exists (select from ${s}.calls k where k.operation_id = o.id and k.fence = o.fence offset 0)`;
  // These spend the attempt only if it made a call.
  const onlyReconciled = `(r.kind in ('review', 'pending', 'terminal') and o.first_intent_at is not null and not ${madeCall}
                           and (r.kind <> 'terminal' or r.cause = 'refusal'))`;
  const attempts = `o.attempts - (r.kind in ('interrupted', 'inconclusive', 'deferred') or ${onlyReconciled})::int`;
  const ending = giveUp(s, {
    fails: `r.kind = 'terminal'`,
    reviews: `r.kind in ('terminal', 'review')`,
    runsOnFailure: 'r.runs_on_failure',
    cause: 'r.cause',
    reason: 'r.reason',
    attempts,
  });
  const awaitsResult = `r.kind in ('pending', 'inconclusive')`;
  const update: Query = {
    text: `
      with r as (
        select * from unnest($1::bigint[], $2::uuid[], $3::int[], $4::text[], $5::text[], $6::float8[], $7::text[],
                             $8::boolean[], $9::boolean[], $10::text[], $11::text[], $12::boolean[], $13::boolean[])
          as r (id, owner, fence, kind, reason, delay_ms, checkpoint, call_ended, blameless, content_hash, cause,
                runs_on_failure, releases_key)
      ), ended as (
        update ${s}.operations o
           set ${ending}, owner = null, reason = r.reason, attempts = ${attempts},
               -- The result may have come while its owner was still asking.
               retry_at = case when not ${awaitsResult} or ${inDoubt(s)} then ${fromNow('r.delay_ms')} end,
               lookups = o.lookups + (${awaitsResult})::int,
               deferred_since = case when r.kind = 'deferred' then coalesce(o.deferred_since, clock_timestamp())
                                     when r.kind in ('interrupted', 'inconclusive') then o.deferred_since end,
               releases_key = r.releases_key,
               interruptions = o.interruptions + (r.kind = 'interrupted' and not r.blameless)::int,
               alone = o.alone and r.kind = 'interrupted',
               content_hash = case when o.earlier_steps is not null then o.content_hash
                                   when r.kind <> 'terminal' or r.runs_on_failure then coalesce(decode(r.content_hash, 'hex'), o.content_hash) end,
               checkpoint = coalesce(r.checkpoint, ${extended(s, 'checkpoint')}, o.checkpoint),
               retained_until = greatest(o.retained_until, ${fromNow('o.retention_ms')})
          from r
         where ${joinsList('o.id', '$1', 'r.id')} and o.fence = r.fence and o.owner = r.owner and o.state = 'reserved'
        returning o.id, o.fence, o.reason,
                  case when o.review_since is not null or r.kind = 'terminal' then ${GIVEN_UP_AS} when r.kind = 'review' then 'failed' else r.kind end as kind
      ), returned as (
        update ${s}.calls k set ended = true from r
        where ${joinsList('k.operation_id', '$1', 'r.id')} and k.owner = r.owner and r.call_ended
      )
      insert into ${s}.transitions (operation_id, fence, kind, reason) select id, fence, kind, reason from ended`,
    values: [
      ids,
      owners,
      ...columns(
        releases,
        ({ reservation }) => reservation.fence,
        ({ failure }) => failure.kind,
        ({ failure }) => failure.reason,
        ({ failure }) => ('delayMs' in failure ? failure.delayMs : null),
        ({ checkpoint }) => checkpoint,
        ({ failure }) => failure.callEnded ?? false,
        ({ failure }) => failure.kind === 'interrupted' && failure.blameless === true,
        ({ message }) => message && contentHashInHex(message),
        ({ failure }) => ('cause' in failure ? failure.cause : null),
        ({ runsOnFailure }) => runsOnFailure ?? false,
        ({ failure }) => (failure.kind === 'deferred' ? failure.releasesKey : null),
      ),
    ],
  };
  const [, , , rows] = await db.transact([endTransactions(s, owners), lock, update, readSnapshots(s, ids)], {
    hot: true,
  });
  const byId = new Map(rows.map((row) => [row.id, toSnapshot(row)]));
  return releases.map(({ reservation }) => byId.get(reservation.operationId));
}

/** Ends the transactions that owners may have left open on the server, where the database's user is allowed to. */
export function endTransactions(s: string, owners: readonly string[]): Query {
  return { text: `select ${s}.end_transaction(owner) from unnest($1::text[]) owner`, values: [owners] };
}
