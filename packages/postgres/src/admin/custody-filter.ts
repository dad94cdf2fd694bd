import {
  ATTENTION_CAUSES,
  CUSTODY_CAUSES,
  type CustodyFilter,
  checkChoice,
  checkFlag,
  parseDuration,
} from '@quittance/core';
import { fromNow } from '../database/time.ts';
import { attentionOf } from '../rules/holders.ts';
import { BOUNDED } from './bounds.ts';
import {
  consumersThatAre,
  custodyConsumers,
  deadLetterCauses,
  deadLetters,
  nextDue,
  waitingRows,
  withOperation,
} from './custody-rows.ts';
import { Conditions, checkId, type Paging } from './paging.ts';

export const FILTER_KEYS = [
  'custodyId',
  'consumer',
  'workflow',
  'key',
  'tenant',
  'owner',
  'cause',
  'olderThan',
  'needsPerson',
] satisfies Array<keyof CustodyFilter>;

/** Some custody rows. Its queries run under `IN_INDEX_ORDER`. */
export interface Selection {
  /** A query for the `id` of each, or of one page, in order. */
  ids(page?: Paging): string;
  readonly values: readonly unknown[];
}

/** SQL for who looks after operation `o`. */
export function ownerOf(s: string): string {
  return `(select terms ->> 'owner' from ${s}.contracts where hash = o.contract)`;
}

/**
 * Checks the filter's values. A key names one operation, so without a tenant it means the one that has none. With
 * `action`, SQL for what can be done to a row `c`, it picks only dead letters, unless the filter names one or a key.
 */
export function selectionOf(s: string, call: string, filter: CustodyFilter, action?: string): Selection {
  const { custodyId, cause, olderThan, needsPerson, key, tenant = key === undefined ? undefined : '' } = filter;
  const where = new Conditions(call);
  if (action !== undefined) where.add(action);
  let named: string | undefined;
  let consumer: string | undefined;
  if (custodyId !== undefined) named = `id = ${checkId(`${call}: custodyId`, custodyId)}`;
  if (cause !== undefined) {
    checkChoice(`${call}: cause`, cause, [...CUSTODY_CAUSES, ...ATTENTION_CAUSES]);
    where.add(`${ATTENTION_CAUSES.some((each) => each === cause) ? attentionOf(s) : 'c.cause'} = '${cause}'`);
  }
  if (olderThan !== undefined)
    where.add(`c.stored_at <= ${fromNow(`-${parseDuration(`${call}: olderThan`, olderThan)}`)}`);
  if (needsPerson !== undefined)
    where.add(
      `(c.due_at is null or ${attentionOf(s)} is not null) = ${checkFlag(`${call}: needsPerson`, needsPerson)}`,
    );
  where.text('consumer', filter.consumer, (name) => {
    consumer = name;
    return `c.consumer = ${name}`;
  });
  where.text(
    'workflow',
    filter.workflow,
    (name) => `o.workflow = ${name} or o.id is null and c.consumer in (
    select terms ->> 'consumer' from ${s}.contracts where terms ->> 'workflow' = ${name})`,
  );
  where.text('key', key, (text) => {
    named ??= `operation_id = any(array(select id from ${s}.operations where key = ${text}))`;
    return `o.key = ${text}`;
  });
  where.text('tenant', tenant, (name) => `o.tenant = ${name}`);
  where.text('owner', filter.owner, (name) => `${ownerOf(s)} = ${name}`);
  const reach = { named, consumer, cause, needsPerson, onlyDead: action !== undefined };
  return {
    values: where.values,
    ids(page): string {
      const limit = page?.limit ?? 'all';
      const after = page?.after ?? '0';
      const parts = sourcesOf(s, reach, after).map(
        ([groups, rows]) => `
          select picked.id from ${groups} g, lateral (
            select c.id from (${rows} offset 0) c ${withOperation(s)} where c.id > ${after} and ${where.sql} limit ${limit}) picked`,
      );
      return `select id from (${parts.join(' union all ')}) every order by id limit ${limit}`;
    },
  };
}

interface Reach extends Pick<CustodyFilter, 'cause' | 'needsPerson'> {
  /** SQL that picks a few rows by an index. */
  readonly named: string | undefined;
  /** The placeholder of the consumer's name. */
  readonly consumer: string | undefined;
  readonly onlyDead: boolean;
}

/** Where the rows can be: a FROM item of groups, and a query for the rows of the group `g.value`, in the order of ids. */
function sourcesOf(s: string, reach: Reach, after: string): Array<[groups: string, rows: string]> {
  const { named, consumer, cause, needsPerson, onlyDead } = reach;
  const byId = (rows: string): string => `select * from (${rows} offset 0) unordered order by id`;
  if (named) return [['(select)', byId(`select * from ${s}.custody where ${named}`)]];

  const forAttention = ATTENTION_CAUSES.some((each) => each === cause);
  const among = (groups: string, only: string | undefined): string =>
    `(select value from ${groups} each where value = ${only ?? 'value'} offset 0)`;
  const dead: [string, string] = [among(deadLetterCauses(s), cause && `'${cause}'`), deadLetters(s, 'g.value', after)];
  if (onlyDead) return [dead];
  const waiting = waitingRows(s, 'g.value', after);
  const unlisted = cause === undefined || cause === 'unserved' ? waiting : byId(nextDue(s, 'g.value', BOUNDED.judged));
  if (!needsPerson && !forAttention) return [dead, [among(custodyConsumers(s), consumer), waiting]];
  return [
    dead,
    [among(consumersThatAre(s, false), consumer), unlisted],
    [among(consumersThatAre(s, true), consumer), byId(nextDue(s, 'g.value', BOUNDED.judged))],
  ];
}
