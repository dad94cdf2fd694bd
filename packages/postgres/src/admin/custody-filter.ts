import {
  ATTENTION_CAUSES,
  CUSTODY_CAUSES,
  type CustodyFilter,
  checkChoice,
  checkFlag,
  checkText,
  type Duration,
  invalidOption,
  parseDuration,
} from '@quittance/core';
import { onlyFilter } from '../database/index-order.ts';
import { fromMicros } from '../database/time.ts';
import { errorOf, FAILED_AT, groupPlace } from '../rules/failures.ts';
import { attentionOf } from '../rules/holders.ts';
import { BOUNDED } from './bounds.ts';
import {
  consumersThatAre,
  custodyConsumers,
  deadLetterCauses,
  deadLetters,
  deadLettersOfError,
  nextDue,
  waitingRows,
  withOperation,
} from './custody-rows.ts';
import { Conditions, checkId, type Paging } from './paging.ts';

export const FILTER_KEYS = [
  'custodyId',
  'custodyIds',
  'consumer',
  'workflow',
  'key',
  'tenant',
  'owner',
  'cause',
  'olderThan',
  'needsPerson',
  'group',
  'error',
  'failedSince',
  'failedBefore',
] satisfies Array<keyof CustodyFilter>;

const MOST_IDS = 1_000;

/** Some custody rows. Its queries run under `IN_INDEX_ORDER`. */
export interface Selection {
  /** A query for the `id` of each, or of one page, in order. */
  ids(page?: Paging): string;
  /** SQL for whether row `c`, whose operation is `o`, is one of them. It leaves the `error` to the index. */
  readonly where: string;
  /** The error of the filter's group. */
  readonly error: string | undefined;
  readonly values: readonly unknown[];
}

interface Narrowing {
  /** SQL for what a row `c` must meet to be acted on. Only dead letters are then picked, unless the filter names rows. */
  readonly among?: string | undefined;
  /** SQL for the time from which durations count back. */
  readonly now?: string | undefined;
}

/** SQL for who looks after operation `o`. */
export function ownerOf(s: string): string {
  return `(select terms ->> 'owner' from ${s}.contracts where hash = o.contract)`;
}

/** The custody ids that a filter names, checked and each once. */
export function namedIds({ custodyId, custodyIds }: CustodyFilter, call = 'custody'): string[] | undefined {
  if (custodyIds === undefined) return custodyId === undefined ? undefined : [checkId(`${call}: custodyId`, custodyId)];
  if (custodyId !== undefined) throw invalidOption(`${call} takes custodyId or custodyIds, and not both.`);
  if (!Array.isArray(custodyIds) || custodyIds.length > MOST_IDS)
    throw invalidOption(`${call}: custodyIds must be a list of at most ${MOST_IDS} ids.`);
  return [...new Set(custodyIds.map((id) => String(BigInt(checkId(`${call}: custodyIds`, id)))))];
}

function groupIn(call: string, { group }: CustodyFilter): { error: string; place: string } | undefined {
  if (group === undefined) return undefined;
  const [, error, place] = /^([\da-f]{12})-([\da-f]{8})$/.exec(String(group).trim().toLowerCase()) ?? [];
  if (error && place) return { error: `${BigInt(`0x${error}`)}::bigint`, place };
  throw invalidOption(`${call}: group must be the id of a group of failures, such as 3fa85f645717-4562b3fc.`);
}

/** SQL for a time, or for a duration before `now`. */
export function timeOf(option: string, given: Date | Duration, now: string): string {
  if (!(given instanceof Date)) return `${now} - ${parseDuration(option, given)} * interval '1 millisecond'`;
  if (given.getTime() >= 0) return fromMicros(`${given.getTime()}000`);
  throw invalidOption(`${option} must be a valid time, after 1970.`);
}

/** Checks the filter's values. A key names one operation, so without a tenant it means the one that has none. */
export function selectionOf(s: string, call: string, filter: CustodyFilter, narrowing: Narrowing = {}): Selection {
  const { cause, olderThan, needsPerson, key, tenant = key === undefined ? undefined : '' } = filter;
  const { among, now = 'clock_timestamp()' } = narrowing;
  const where = new Conditions(call);
  if (among !== undefined) where.add(among);
  const ids = namedIds(filter, call);
  const isNamed = ids && `id = any('{${ids}}'::bigint[])`;
  let named = isNamed;
  let consumer: string | undefined;
  if (isNamed) where.add(`c.${isNamed}`);
  const group = groupIn(call, filter);
  if (group) where.add(`c.due_at is null and ${groupPlace('o.workflow', 'c.consumer')} = '${group.place}'`);
  for (const [name, comparison] of [
    ['failedSince', '>='],
    ['failedBefore', '<'],
  ] as const) {
    const time = filter[name] !== undefined && timeOf(`${call}: ${name}`, filter[name], now);
    if (time) where.add(`c.due_at is null and ${FAILED_AT} ${comparison} ${time}`);
  }
  // Blank text, as from a variable that was not set, would match everything.
  const error = filter.error === undefined ? undefined : checkText(`${call}: error`, filter.error).trim();
  where.text('error', error, (text) => `strpos(lower(c.reason), lower(${text})) > 0`);
  if (cause !== undefined) {
    checkChoice(`${call}: cause`, cause, [...CUSTODY_CAUSES, ...ATTENTION_CAUSES]);
    where.add(`${ATTENTION_CAUSES.some((each) => each === cause) ? attentionOf(s) : 'c.cause'} = '${cause}'`);
  }
  if (olderThan !== undefined) where.add(`c.stored_at <= ${timeOf(`${call}: olderThan`, olderThan, now)}`);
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
  const onlyDead = among !== undefined || (filter.failedSince ?? filter.failedBefore) !== undefined;
  const reach = { named, error: group?.error, consumer, cause, needsPerson, onlyDead };
  return {
    where: where.sql,
    error: group?.error,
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
  readonly error: string | undefined;
  /** The placeholder of the consumer's name. */
  readonly consumer: string | undefined;
  readonly onlyDead: boolean;
}

/** Where the rows can be: a FROM item of groups, and a query for the rows of the group `g.value`, in the order of ids. */
function sourcesOf(s: string, reach: Reach, after: string): Array<[groups: string, rows: string]> {
  const { named, error, consumer, cause, needsPerson, onlyDead } = reach;
  const byId = (rows: string): string => `select * from (${rows} offset 0) unordered order by id`;
  const isOfError = error === undefined ? 'true' : onlyFilter(`${errorOf(s)} = ${error}`);
  if (named) return [['(select)', byId(`select * from ${s}.custody c where ${named} and ${isOfError}`)]];
  if (error !== undefined) return [['(select)', deadLettersOfError(s, error, after)]];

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
