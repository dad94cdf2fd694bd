import { ACTION_NAMES, type ActionFilter, type ActionRecord, checkChoice, checkKeys, type Page } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { epochMs } from '../database/time.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { operationName } from './actions.ts';
import { timeOf } from './custody-filter.ts';
import { Conditions, checkId, PAGE_KEYS, pagingOf } from './paging.ts';

const FILTER_KEYS = [
  'id',
  'action',
  'by',
  'since',
  'until',
  'workflow',
  'key',
  'tenant',
  'consumer',
  'custodyId',
  'entry',
  'incident',
] satisfies Array<keyof ActionFilter>;

export async function listActions(db: LedgerDb, filter: ActionFilter & Page): Promise<ActionRecord[]> {
  checkKeys('actions', filter, [...FILTER_KEYS, ...PAGE_KEYS]);
  const s = db.schema.sql;
  const { after, limit } = pagingOf('actions', filter);
  const where = conditionsOf(s, filter);
  if (after !== undefined) where.add(`a.id < ${after}`);
  await requireCurrentSchema(db);
  const page: Query<{ action: Stored<ActionRecord> }> = {
    text: `
      select json_build_object(
        'id', a.id::text, 'at', ${epochMs('a.at')}, 'action', a.action, 'by', a.actor, 'reason', a.reason,
        'terms', a.terms::text, 'done', a.done, 'operation', ${operationName(s, 'a.operation_id')},
        'messages', (
          select json_agg(json_build_object('custodyId', m.custody_id::text, 'consumer', m.consumer, 'messageId', m.message_id,
                                            'cause', m.cause, 'operation', ${operationName(s, 'm.operation_id')}))
          from (select * from ${s}.action_messages where action_id = a.id order by custody_id limit 100) m)) as action
      from (select * from ${s}.actions a where ${where.sql} order by a.id desc limit ${limit}) a order by a.id desc`,
    values: where.values,
  };
  // What names one thing is found by an index. Any other filter reads back from the newest decision until its page is full.
  const searches = [
    filter.by,
    filter.action,
    filter.since,
    filter.until,
    filter.workflow,
    filter.tenant,
    filter.consumer,
  ];
  const isSearch = filter.key === undefined && searches.some((each) => each !== undefined);
  const [rows] = await db.transact([page], isSearch ? { deadlineMs: SCAN_DEADLINE_MS } : {});
  return rows.map((row) => revive(row.action));
}

function conditionsOf(s: string, filter: ActionFilter): Conditions {
  const where = new Conditions('actions');
  const { id, action, since, until, key, tenant = key === undefined ? undefined : '', custodyId } = filter;
  const among = (...queries: string[]): string => `a.id = any(array(${queries.join(' union all ')}))`;
  const withTerm = (field: string, value: string): string =>
    `select id from ${s}.actions where terms::jsonb @> jsonb_build_object('${field}', ${value})`;
  const touching = (condition: string): string => `select action_id from ${s}.action_messages where ${condition}`;

  if (id !== undefined) where.add(`a.id = ${checkId('actions: id', id)}`);
  if (action !== undefined) where.add(`a.action = '${checkChoice('actions: action', action, ACTION_NAMES)}'`);
  where.text('by', filter.by, (name) => `lower(a.actor) = lower(${name})`);
  if (since !== undefined) where.add(`a.at >= ${timeOf('actions: since', since, 'now()')}`);
  if (until !== undefined) where.add(`a.at < ${timeOf('actions: until', until, 'now()')}`);
  where.text('entry', filter.entry, (entry) => among(withTerm('entry', `lower(${entry})`)));
  where.text('incident', filter.incident, (incident) => among(withTerm('incident', incident)));
  if (custodyId !== undefined) {
    const checked = checkId('actions: custodyId', custodyId);
    where.add(among(touching(`custody_id = ${checked}`), withTerm('custodyId', `'${checked}'`)));
  }
  let keyed: string | undefined;
  // The terms still name an operation that has been pruned, and are all that the last release records.
  where.text('key', key, (text) => {
    keyed = `operation_id = any(array(select id from ${s}.operations where key = ${text}))`;
    return among(`select id from ${s}.actions where ${keyed}`, touching(keyed), withTerm('key', text));
  });
  const touched = (condition: string): string =>
    `exists (select from ${s}.action_messages m where m.action_id = a.id and ${keyed ?? 'true'} and ${condition} offset 0)`;
  for (const [field, value] of Object.entries({ workflow: filter.workflow, tenant })) {
    where.text(field, value, (name) => {
      const has = (id: string): string => `(select ${field} from ${s}.operations where id = ${id}) = ${name}`;
      return `${termsName(field, name)} or ${has('a.operation_id')} or ${touched(has('m.operation_id'))}`;
    });
  }
  where.text(
    'consumer',
    filter.consumer,
    (name) => `${termsName('consumer', name)} or ${touched(`m.consumer = ${name}`)}`,
  );
  return where;
}

/** SQL for whether the terms of action `a` give this name to a field. A key with no tenant has the empty one. */
function termsName(field: string, name: string): string {
  return `${name} in (coalesce(a.terms ->> '${field}', case when a.terms ->> 'key' is not null then '' end),
                      a.terms -> 'from' ->> '${field}', a.terms -> 'to' ->> '${field}')
          or (a.terms -> '${field}s')::jsonb ? ${name}`;
}
