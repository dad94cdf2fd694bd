import { QuittanceError } from '@quittance/core';
import { dollarQuoted } from '../database/schema.ts';
import { ENDS_LIST, inCustody } from '../rules/binding.ts';
import { lossTenantOf, mayHaveHit } from '../rules/suspicion.ts';
import { tombstoneOf } from '../rules/tombstones.ts';
import { IS_OPEN } from '../rules/unfinished.ts';
import { copyTombstones, PAGE, pagesOf, readRows, type Tombstone, writeRows, writeTombstones } from './copy.ts';
import type { Shard } from './options.ts';

/** For a read of one tenant's rows, which no index finds. */
const SCAN = { deadlineMs: 60_000 };

/** Gives a tenant's new shard all that keeps its old messages from doing harm there. It is safe to repeat. */
export async function carry(tenant: string, from: Shard, to: Shard): Promise<void> {
  for (const step of [carryKeys, carryWatermarks, carryOutputs, carryLosses]) await step(tenant, from, to);
}

/** Leaves on the new shard what pruning would leave of the tenant's operations, so that none runs again unseen. */
async function carryKeys(tenant: string, from: Shard, to: Shard): Promise<void> {
  const s = from.db.schema.sql;
  const own = `case when o.tenant = ${dollarQuoted(tenant)} then json_build_object(
    'hash', ${tombstoneOf('o')}, 'kind', case when o.state = 'terminal-failure' then 'failed' end,
    'ended_list', nullif(${ENDS_LIST}, false), 'open', ${IS_OPEN} or ${inCustody(s, `held.cause <> 'wrong-shard'`)}) end as own`;
  type Row = { own: (Tombstone & { open: boolean }) | null };
  for await (const rows of pagesOf<Row>(from, 'operations', { name: 'id', type: 'bigint' }, own)) {
    const found = rows.flatMap((row) => row.own ?? []);
    if (found.some(({ open }) => open)) {
      throw new QuittanceError(
        'OPEN_WORK',
        `The tenant was not placed on ${to.name}, because it has unfinished operations or messages in custody on ` +
          `${from.name}. Finish them there, with a shardOf that names ${from.name}, or discard them.`,
      );
    }
    await writeTombstones(to, found);
  }
  await copyTombstones(from, [to]);
}

async function carryWatermarks(tenant: string, from: Shard, to: Shard): Promise<void> {
  const rows = await readRows(from, 'watermarks', `where tenant = ${dollarQuoted(tenant)}`, SCAN);
  const insertion = `
    as kept select * from copied order by workflow
    on conflict (workflow, tenant) do update set occurred_at = greatest(kept.occurred_at, excluded.occurred_at)`;
  await writeRows([to], 'watermarks', rows, () => insertion);
}

async function carryOutputs(tenant: string, from: Shard, to: Shard): Promise<void> {
  const insertion = `
    as kept select * from copied
    on conflict (workflow, tenant, name) do update set version = excluded.version, reference = excluded.reference
    where kept.version <= excluded.version`;
  for (let after = 'true'; ; ) {
    const clauses = `where tenant = ${dollarQuoted(tenant)} and ${after} order by workflow, tenant, name limit ${PAGE}`;
    const rows = await readRows(from, 'outputs', clauses, SCAN);
    await writeRows([to], 'outputs', rows, () => insertion);
    if (rows.length < PAGE) return;
    const { workflow, name } = JSON.parse(rows.at(-1) as string);
    after = `(workflow, tenant, name) > (${[workflow, tenant, name].map((text) => dollarQuoted(text)).join()})`;
  }
}

/** A call that was made in lost commits has left no key to carry. */
async function carryLosses(tenant: string, from: Shard, to: Shard): Promise<void> {
  const rows = await readRows(from, 'losses', `, ${given(tenant)} where ${mayHaveHit('given')}`);
  const reason = `A tenant has brought this from the shard ${from.name}, and no other is affected here. `;
  await writeRows(
    [to],
    'losses',
    rows,
    (s) => `
      (since, until, reason, tenant)
      select since, until, ${dollarQuoted(reason)} || reason, ${lossTenantOf('given')} from copied, ${given(tenant)}
      where not exists (select from ${s}.losses l
                        where (l.since, l.until) = (copied.since, copied.until) and ${mayHaveHit('given')})`,
  );
}

/** Any message that the tenant has had until now may have made a call that nobody knows of. */
export async function presumeCalls(tenant: string, { db }: Shard): Promise<void> {
  const text = `
    insert into ${db.schema.sql}.losses (since, until, reason, tenant)
    select 'epoch', clock_timestamp(), $1, ${lossTenantOf('given')} from ${given(tenant)}`;
  const reason =
    'A tenant was placed here without its evidence, since its old shard is lost. No other tenant is affected.';
  await db.transact([{ text, values: [reason] }]);
}

function given(tenant: string): string {
  return `(select ${dollarQuoted(tenant)}::text as tenant) given`;
}
