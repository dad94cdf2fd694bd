import { type Foreseen, type KeptBecause, type KeptMessage, messageOf, type ReturnRequest } from '@quittance/core';
import { columns, IDENTITY } from '../database/columns.ts';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored, type MessageRow } from '../database/stored-message.ts';
import { keptForeseen } from '../rules/returnable.ts';

type Asked = Foreseen & { readonly custodyId: string; readonly enqueuedAt: Date | undefined };

/**
 * Those of some rows that must stay for what has happened to their operations. A row is bound only to those that a
 * worker has brought it to, so each is read here as its consumer would read it.
 */
export async function keptOnReading(
  db: LedgerDb,
  ids: readonly string[],
  { foresee, allowRepeats }: ReturnRequest,
): Promise<KeptMessage[]> {
  const s = db.schema.sql;
  const stored: Query<MessageRow & { id: string }> = {
    text: `select id::text as id, encode(envelope, 'base64') as envelope, encode(body, 'base64') as body, encrypted
           from ${s}.custody where id = any($1::bigint[])`,
    values: [ids],
  };
  const [rows] = await db.transact([stored], { deadlineMs: SCAN_DEADLINE_MS });
  const unreadable: KeptMessage[] = [];
  const asked: Asked[] = [];
  const read = async (row: MessageRow, custodyId: string): Promise<void> => {
    const delivery = await fromStored(db.bodies, row);
    for (const each of await foresee(delivery)) asked.push({ ...each, custodyId, enqueuedAt: delivery.enqueuedAt });
  };
  await Promise.all(
    rows.map((row) =>
      read(row, row.id).catch((error) =>
        unreadable.push({ custodyId: row.id, because: 'unreadable', reason: messageOf(error) }),
      ),
    ),
  );
  const [kept] = await db.transact([judge(s, asked, allowRepeats)], { deadlineMs: SCAN_DEADLINE_MS });
  return [...unreadable, ...kept.map(({ id, because }) => ({ custodyId: id, because }))];
}

function judge(s: string, asked: readonly Asked[], allowRepeats: boolean): Query<{ id: string; because: KeptBecause }> {
  return {
    text: `
      select distinct on (id) id::text as id, because from (
        select c.id, ${keptForeseen(s, allowRepeats)} as because
        from unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::int[], $6::text[], $7::boolean[],
                    $8::timestamptz[], $9::timestamptz[], $10::timestamptz[], $11::boolean[])
               as f (custody_id, workflow, key, tenant, version, fingerprint, calls_outside, occurred_at, own_time, enqueued_at,
                     any_tenant)
          cross join lateral (select id, stored_at from ${s}.custody where id = f.custody_id offset 0) c
          left join lateral (select * from ${s}.operations
                             where key = f.key and workflow = f.workflow and (tenant = f.tenant or f.any_tenant) offset 0) o on true) judged
      where because is not null order by id, because = 'may-repeat'`,
    values: columns(
      asked,
      ({ custodyId }) => custodyId,
      ...IDENTITY,
      ({ fingerprint }) => fingerprint.version,
      ({ fingerprint }) => fingerprint.hash,
      ({ callsOutside }) => callsOutside,
      ({ occurredAt }) => occurredAt?.toJSON(),
      ({ ownTime }) => ownTime?.toJSON(),
      ({ enqueuedAt }) => enqueuedAt?.toJSON(),
      ({ anyTenant }) => anyTenant,
    ),
  };
}
