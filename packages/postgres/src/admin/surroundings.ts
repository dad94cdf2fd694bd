import type { OperationRef, Surroundings } from '@quittance/core';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { namesOf } from '../rules/consumer-names.ts';
import { isServed, liveConsumers } from '../rules/holders.ts';
import { rebuildingSince } from '../rules/rebuilds.ts';
import { messageOf } from '../rules/search-terms.ts';
import { mayHaveHit } from '../rules/suspicion.ts';
import { BOUNDED } from './bounds.ts';
import { unindexed, withFurtherDelivery, withTerms } from './search-candidates.ts';

const MOST_RELATIVES = 20;
/** A message that loops has more, but its latest have been to all the steps that it has come to. */
const MOST_DELIVERIES = 20;

export async function surroundingsOf(
  db: LedgerDb,
  { workflow, key, tenant = '' }: OperationRef,
): Promise<Surroundings | undefined> {
  const s = db.schema.sql;
  const live = liveConsumers(s);
  const query: Query<{ surroundings: Stored<Surroundings> }> = {
    text: `
      with own as materialized (
        select * from ${s}.operations where workflow = $1 and key = $2 and tenant = $3
      ), ${ownDeliveries(s)}, consumers as (
        select unnest(${namesOf(s, 'consumer')}) as name
        from (select consumer from own_deliveries
              union select consumer from ${s}.custody where operation_id = (select id from own)) each
      )
      select json_build_object(
        'at', ${epochMs('clock_timestamp()')},
        'relatives', array(
          select json_build_object('relation', relation, 'workflow', workflow, 'key', key, 'tenant', nullif(tenant, ''),
                                   'fingerprint', encode(fingerprint, 'hex'))
          from (${otherSteps(s)} union all ${separateRuns(s)}) every order by id limit ${MOST_RELATIVES}),
        'pauses', array(
          select json_build_object('kind', kind, 'name', name, 'by', actor, 'reason', reason, 'since', ${epochMs('at')})
          from ${s}.pauses p
          where case p.kind when 'consumer' then p.name in (select name from consumers)
                else p.name = o.workflow or exists (select from consumers where ${live} @> jsonb_build_array(
                       jsonb_build_object('name', consumers.name, 'workflows', jsonb_build_array(p.name)))) end),
        'isServed', (select bool_or(${isServed(live, 'name')}) from consumers),
        'relayed', array(select distinct json_array_elements_text(report -> 'relays') from ${s}.workers where expires_at > now()),
        'loss', (${latestLoss(s)}),
        'rebuild', case when o.first_intent_at is not null then null
                        when o.effect_at < ${rebuildingSince(s, 'o')} then 'awaited'
                        when o.effect_at < ${lastReset(s)} then 'missed' end
      ) as surroundings from own o`,
    values: [workflow, key, tenant],
  };
  const [, [row]] = await db.transact([IN_INDEX_ORDER, query]);
  return row && revive(row.surroundings);
}

/** The delivery of a conflicting payload is another message's. */
function ownDeliveries(s: string): string {
  return `own_deliveries as materialized (
    select delivery_id as id, consumer, ${messageOf('message_id', 'delivery_id')} as message from own
    union
    (select id, consumer, ${messageOf('message_id', 'id')} from ${s}.further_deliveries d
     where operation_id = (select id from own) and not ${isConflicting(s, 'd')} order by position desc limit ${MOST_DELIVERIES}))`;
}

function isConflicting(s: string, delivery: string): string {
  return `exists (select from ${s}.conflicts c where c.operation_id = ${delivery}.operation_id and c.delivery_id = ${delivery}.id offset 0)`;
}

/** The steps of a list are the operations that one delivery has been to. They were created in the list's order. */
function otherSteps(s: string): string {
  const ids = 'array(select id from own_deliveries)';
  const candidates = [
    'select unnest(earlier_steps) as id from own',
    `select id from ${s}.operations where key = $2 and tenant = $3`,
    `select id from (${unindexed(s, BOUNDED.read).newest}) o where delivery_id = any(${ids})`,
    withTerms(s, 'array(select message from own_deliveries)'),
    `select found.id from (select distinct message from own_deliveries) m, lateral (${withFurtherDelivery(s, 'm.message')}) found`,
  ];
  return `
    select step.id, case when step.id < o.id then 'earlier-step' else 'later-step' end as relation,
           step.workflow, step.key, step.tenant, null::bytea as fingerprint
    from ${s}.operations step
    where step.id = any(array(${candidates.map((each) => `(${each} limit ${BOUNDED.judged})`).join(' union all ')}))
      and step.workflow <> o.workflow and exists (
        select from ${s}.deliveries d
        where d.operation_id = step.id and d.id = any(${ids}) and not ${isConflicting(s, 'd')} offset 0)`;
}

/** A separate run has the first key with a hash behind it. Format version 4 noted no key with the conflict. */
function separateRuns(s: string): string {
  const pair = (relation: string, keys: string, first: string, apart: string): string => `
    select other.id, '${relation}', other.workflow, other.key, other.tenant, c.fingerprint
    from (select * from ${s}.operations where ${keys} and workflow = $1 and tenant = $3 offset 0) other,
      lateral (select fingerprint from ${s}.conflicts c
               where c.operation_id = ${first}.id and (c.separate_key = ${apart}.key or c.fingerprint = ${apart}.fingerprint)
               limit 1) c`;
  return `
    ${pair('separate-run', `key between $2 || '#' and $2 || '#g' and length(key) = length($2) + 17`, 'o', 'other')}
    union all
    ${pair('original', `key = substring($2 from '^(.*)#[0-9a-f]{16}$')`, 'other', 'o')}`;
}

/** What was open when commits were lost, or has been created since, may have run in them. */
function latestLoss(s: string): string {
  return `
    select json_build_object('since', ${epochMs('l.since')}, 'until', ${epochMs('l.until')}) from ${s}.losses l
    where ${mayHaveHit('o')} and coalesce(o.effect_at > l.since, true) and (l.dismissed_at is null or o.created_at <= l.until)
    order by l.until desc limit 1`;
}

/** SQL for when a rebuild last emptied the projection of operation `o`. */
function lastReset(s: string): string {
  return `(select max(at) from (
             select at, action, terms from ${s}.actions
             where terms::jsonb @> jsonb_build_object('workflows', jsonb_build_array(o.workflow)) offset 0) named
           where action = 'rebuild' and coalesce(terms ->> 'tenant' = o.tenant, true))`;
}
