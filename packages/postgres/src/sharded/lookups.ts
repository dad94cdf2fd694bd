import type { ConsumedMessage, CustodyCause, FormerFinding, Renamed } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { Query } from '../database/ledger-db.ts';
import { orderingHash } from '../database/stored-message.ts';
import { headOf } from '../rules/custody-order.ts';
import { formerOperation, UNFINISHED_LAST } from '../rules/former-names.ts';
import { hasMoved } from '../rules/placements.ts';
import { gapOf, tombstoneOf } from '../rules/tombstones.ts';
import type { Shard } from './options.ts';

// What a worker asks of the shards other than a message's own.

const WAKE_AT_ONCE = 1_000;

export async function holdsKeys({ db }: Shard, messages: readonly ConsumedMessage[]): Promise<boolean[]> {
  const query: Query<{ held: boolean }> = {
    text: `select ${headOf(db.schema.sql, 'm.consumer', `decode(m.hash, 'hex')`)} is not null as held
           from unnest($1::text[], $2::text[]) with ordinality as m (consumer, hash, n) order by n`,
    values: columns(
      messages,
      ({ consumer }) => consumer,
      ({ message }) => orderingHash(message.orderingKey)?.toString('hex'),
    ),
  };
  const [rows] = await db.transact([query], { hot: true });
  return rows.map(({ held }) => held);
}

/** As `undoOverFormerNames` asks of an operation's own shard. */
export async function findFormer({ db }: Shard, operations: readonly Renamed[]): Promise<FormerFinding[]> {
  const s = db.schema.sql;
  const asked = operations.flatMap((operation, index) =>
    operation.formerNames.map((former) => ({ ...operation, former, index })),
  );
  const query: Query<{ index: number; finding: FormerFinding }> = {
    text: `
      select index, coalesce(former, to_json('former-name'::text)) as finding
      from (select a.*, former_workflow as workflow, former_tenant as tenant, null::timestamptz as occurred_at,
                   ${formerOperation(s)} as former
            from unnest($1::int[], $2::text[], $3::text[], $4::text[], $5::text[], $6::int[], $7::boolean[])
              as a (index, key, former_workflow, former_tenant, hash, version, waived) offset 0) a
      where former is not null or not waived and a.tenant is not null and (
              ${gapOf(s, 'a')} = 'imported'
              or exists (select from ${s}.tombstones t where t.hash = ${tombstoneOf('a')} and ${hasMoved(s, 'a.tenant')}))
      order by ${UNFINISHED_LAST}`,
    values: columns(
      asked,
      ({ index }) => index,
      ({ identity }) => identity.key,
      ({ former }) => former.workflow,
      ({ former: { tenant }, identity }) =>
        tenant === 'any' ? null : tenant === 'same' ? identity.tenant : tenant.fixed,
      ({ fingerprint }) => fingerprint.hash,
      ({ fingerprint }) => fingerprint.version,
      ({ waivesGap }) => waivesGap,
    ),
  };
  const [rows] = await db.transact([query], { hot: true });
  const found = new Map(rows.map(({ index, finding }) => [index, finding]));
  return operations.map((_, index) => found.get(index) ?? 'none');
}

/** Has workers look again at the messages that wait because of their shard. */
export async function wake({ db }: Shard, cause: Extract<CustodyCause, 'shard-down' | 'wrong-shard'>): Promise<void> {
  const s = db.schema.sql;
  const text = `
    with next as materialized (
      select id from ${s}.custody where cause in ('shard-down', 'wrong-shard') and cause = $1 and id > $2::bigint
      order by cause, id limit ${WAKE_AT_ONCE}
    ), woken as (
      update ${s}.custody set due_at = clock_timestamp()
      where id = any(array(select id from ${s}.custody
                           where id = any(array(select id from next)) and coalesce(due_at > clock_timestamp(), true)
                           for no key update skip locked))
    )
    select case when count(*) = ${WAKE_AT_ONCE} then max(id)::text end as last from next`;
  for (let after: string | null | undefined = '0'; after; ) {
    const query: Query<{ last: string | null }> = { text, values: [cause, after] };
    const [[row]] = await db.transact([query]);
    after = row?.last;
  }
}
