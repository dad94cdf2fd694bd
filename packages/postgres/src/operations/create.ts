import type { Admission } from '@quittance/core';
import { columns, orFirst, steadyColumns } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { perSchema } from '../database/schema.ts';
import { contentHashInHex, orderingHash } from '../database/stored-message.ts';
import { fromNow } from '../database/time.ts';
import { headOf } from '../rules/custody-order.ts';
import { idsLiteral, operationIdOf, serialsOf } from '../rules/operation-id.ts';

/** Added to a new operation's retention, so that one which ends in good time never has to move its indexed expiry. */
const RETENTION_SLACK_MS = 'least(retention_ms / 10, 3600000)';

const creation = perSchema(
  (s) => `
      with given as (
        select key, delivery_id, message_id, receive_count, hash, owner, ordering_hash, occurred_at, message_version, n,
               content_hash, earlier_steps, ahead,
               ${orFirst('workflow', '$10::text[]')}, ${orFirst('tenant', '$11::text[]')},
               ${orFirst('consumer', '$12::text[]')}, ${orFirst('via', '$13::text[]')},
               ${orFirst('scope', '$14::text[]')}, ${orFirst('version', '$15::int[]')},
               ${orFirst('contract', '$16::text[]')}, ${orFirst('lease_ms', '$17::float8[]')},
               ${orFirst('retention_ms', '$18::float8[]')}
          from unnest($1::text[], $2::uuid[], $3::text[], $4::bigint[], $5::text[], $6::uuid[], $7::text[],
                      $8::timestamptz[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[],
                      $15::int[], $16::text[], $17::float8[], $18::float8[], $19::text[], $20::text[],
                      $21::boolean[]) with ordinality
            as a (key, delivery_id, message_id, receive_count, hash, owner, ordering_hash, occurred_at, message_version,
                  workflow, tenant, consumer, via, scope, version, contract, lease_ms, retention_ms, content_hash, earlier_steps,
                  ahead, n)
      ), admission as (
        select a.*, a.ordering_hash is not null
                    and ${headOf(s, 'a.consumer', `decode(a.ordering_hash, 'hex')`)} is not null as behind
          from given a
      ), created as (
        insert into ${s}.operations (workflow, key, tenant, delivery_id, consumer, via, message_id, receive_count, scope,
                                     fingerprint_version, fingerprint, state, owner, contract, retention_ms, occurred_at,
                                     message_version, created_at, lease_started_at, lease_expires_at, retained_until,
                                     ahead, content_hash, earlier_steps)
        select workflow, key, tenant, delivery_id, consumer, via, message_id, receive_count, scope,
               version, decode(hash, 'hex'), 'reserved', owner, contract, retention_ms, occurred_at,
               message_version, now(), now(), ${fromNow('lease_ms')}, ${fromNow(`retention_ms + ${RETENTION_SLACK_MS}`)},
               ahead, decode(content_hash, 'hex'),
               case when earlier_steps is not null then ${serialsOf(s, 'a.earlier_steps::text[]')} end
          from admission a
         where not behind and not exists (
                 select from ${s}.operations o
                  where o.workflow = a.workflow and o.key = a.key and o.tenant = a.tenant offset 0)
         order by key collate "C", workflow collate "C", tenant collate "C", n
            on conflict (key, workflow, tenant) do nothing
        returning owner, ${operationIdOf('operations')} as id
      )
      select owner::text, id::text from created union all select owner::text, null from admission where behind`,
);

/**
 * Returns each request that created its operation, with the id, and each that is behind custody, with none. ON CONFLICT
 * alone would wait for whoever is updating an operation that exists, so those are left out first. Every worker inserts
 * in the same order, so none can deadlock.
 */
export function createOperations(
  s: string,
  admissions: readonly Admission[],
): Query<{ owner: string; id: string | null }> {
  return {
    text: creation(s),
    values: [
      ...columns(
        admissions,
        ({ identity }) => identity.key,
        ({ arrival }) => arrival.id,
        ({ arrival }) => arrival.messageId,
        ({ arrival }) => arrival.receiveCount,
        ({ fingerprint }) => fingerprint.hash,
        ({ request }) => request.owner,
        ({ orderingKey }) => orderingHash(orderingKey)?.toString('hex'),
        ({ occurredAt }) => occurredAt?.toISOString(),
        ({ messageVersion }) => messageVersion,
      ),
      ...steadyColumns(
        admissions,
        ({ identity }) => identity.workflow,
        ({ identity }) => identity.tenant,
        ({ arrival }) => arrival.consumer,
        ({ arrival }) => arrival.via,
        ({ arrival }) => arrival.scope,
        ({ fingerprint }) => fingerprint.version,
        ({ request }) => request.contract,
        ({ request }) => request.leaseMs,
        ({ request }) => request.retentionMs,
      ),
      ...columns(
        admissions,
        ({ follows }) => follows && contentHashInHex(follows.message),
        ({ follows }) => idsLiteral(follows?.operationIds),
        ({ ahead }) => ahead || null,
      ),
    ],
  };
}
