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
import { Conditions, checkId } from './paging.ts';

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

/** A FROM and a WHERE clause for some custody rows `c`, each with its operation `o` if it has one. */
export interface Selection {
  readonly from: string;
  readonly values: readonly unknown[];
}

/** SQL for who looks after operation `o`. */
export function ownerOf(s: string): string {
  return `(select terms ->> 'owner' from ${s}.contracts where hash = o.contract)`;
}

/** Checks the filter's values. A key names one operation, so without a tenant it means the one that has none. */
export function selectionOf(s: string, call: string, filter: CustodyFilter, also = 'true'): Selection {
  const { custodyId, cause, olderThan, needsPerson, key, tenant = key === undefined ? undefined : '' } = filter;
  const where = new Conditions(call);
  where.add(also);
  if (custodyId !== undefined) where.add(`c.id = ${checkId(`${call}: custodyId`, custodyId)}`);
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
  where.text('consumer', filter.consumer, (name) => `c.consumer = ${name}`);
  where.text(
    'workflow',
    filter.workflow,
    (name) => `o.workflow = ${name} or o.id is null and c.consumer in (
    select terms ->> 'consumer' from ${s}.contracts where terms ->> 'workflow' = ${name})`,
  );
  where.text('key', key, (text) => `o.key = ${text}`);
  where.text('tenant', tenant, (name) => `o.tenant = ${name}`);
  where.text('owner', filter.owner, (name) => `${ownerOf(s)} = ${name}`);
  return {
    from: `from ${s}.custody c left join ${s}.operations o on o.id = c.operation_id where ${where.sql}`,
    values: where.values,
  };
}
