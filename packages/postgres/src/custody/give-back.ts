import type { Return } from '@quittance/core';
import { columns } from '../database/columns.ts';
import { joinsList } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { dueAt, handoverLock, lockRows } from '../rules/custody-due.ts';
import { idsLiteral, serialOf, serialsOf } from '../rules/operation-id.ts';
import { subjectHashes } from '../rules/tombstones.ts';
import { linkHandovers } from './handover-evidence.ts';
import { idsOf } from './held-rows.ts';

/** The token stays on the row, so that a repeat is told `true` and changes nothing. */
export async function giveBack(db: LedgerDb, returns: readonly Return[]): Promise<boolean[]> {
  if (returns.length === 0) return [];
  const s = db.schema.sql;
  const claims = returns.map(({ claim }) => claim);
  const asTheyWere = returns.filter(({ terms }) => !terms);
  const onNewTerms = returns.filter(({ terms }) => terms);
  const reached = returns.flatMap(({ claim, terms }) =>
    terms?.operationId === undefined
      ? []
      : { ...claim, operationIds: [terms.operationId, ...(terms.earlierSteps ?? [])] },
  );
  const [, rows] = await db.transact(
    [
      handoverLock(s),
      lockRows(s, idsOf(claims)),
      ...(asTheyWere.length > 0 ? [endClaims(s, asTheyWere)] : []),
      ...(onNewTerms.length > 0 ? [writeTerms(s, onNewTerms)] : []),
      ...(reached.length > 0 ? linkHandovers(s, reached) : []),
    ],
    { hot: true },
  );
  const tokens = new Map(rows.map(({ id, token }) => [id, token]));
  return claims.map(({ custodyId, token }) => tokens.get(custodyId) === token);
}

const STILL_HELD = `${joinsList('c.id', '$1', 'r.id')} and c.claim_token = r.token and c.claimed_until is not null`;

function claimColumns(returns: readonly Return[]): unknown[][] {
  return columns(
    returns,
    ({ claim }) => claim.custodyId,
    ({ claim }) => claim.token,
  );
}

function endClaims(s: string, returns: readonly Return[]): Query {
  return {
    text: `update ${s}.custody c set claimed_until = null
           from unnest($1::bigint[], $2::text[]) as r (id, token) where ${STILL_HELD}`,
    values: claimColumns(returns),
  };
}

/**
 * A conflicting payload is not bound to the operation whose key it shares, under this cause or a later one. A decision
 * that did not get a message past its gap is forgotten, so that it cannot apply once the facts have changed.
 */
function writeTerms(s: string, returns: readonly Return[]): Query {
  const steps = serialsOf(s, 'r.earlier_steps::text[]');
  return {
    text: `
      update ${s}.custody c
      set claimed_until = null, cause = r.cause, reason = r.reason, holds_followers = r.holds_followers, gap_in = r.gap_in,
          gap_for = r.gap_for::uuid[], waits_for = r.waits_for,
          waived_in = array_remove(c.waived_in, r.gap_in), done_in = array_remove(c.done_in, r.gap_in),
          due_at = ${dueAt(s, { cause: 'r.cause', dueInMs: 'r.due_in_ms', operationId: 'r.operation_id' })},
          ordering_hash = case when r.releases_key then null else c.ordering_hash end,
          lapses = case when r.due_in_ms is null then 0 else c.lapses end,
          lone_readings = case when r.due_in_ms is null then 0 else c.lone_readings end,
          cause_since = case when c.cause = r.cause then c.cause_since else clock_timestamp() end,
          operation_id = coalesce(${serialOf(s, 'r.operation_id')}, case when c.cause <> 'conflict' then c.operation_id end),
          earlier_steps = coalesce(${steps}, case when r.operation_id is null then c.earlier_steps end)
      from unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::float8[], $6::boolean[], $7::text[], $8::text[],
                  $9::text[], $10::boolean[], $11::text[], $12::text[])
        as r (id, token, cause, reason, due_in_ms, holds_followers, operation_id, earlier_steps, gap_in, releases_key, gap_for,
              waits_for)
      where ${STILL_HELD}`,
    values: [
      ...claimColumns(returns),
      ...columns(
        returns,
        ({ terms }) => terms?.cause,
        ({ terms }) => terms?.reason,
        ({ terms }) => terms?.dueInMs,
        ({ terms }) => terms?.holdsFollowers,
        ({ terms }) => terms?.operationId,
        ({ terms }) => idsLiteral(terms?.earlierSteps),
        ({ terms }) => terms?.gapIn,
        ({ terms }) => terms?.releasesKey,
        ({ terms }) => subjectHashes(terms?.gapFor),
        ({ terms }) => terms?.waitsFor,
      ),
    ],
  };
}
