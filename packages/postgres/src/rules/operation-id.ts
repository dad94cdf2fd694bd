import { epochMicros } from '../database/time.ts';

// A serial id is used again after a restore, or a failover that lost commits. So the id that a worker holds also has
// the microsecond of the operation's creation, as in `17@1767225600000000`, and its statements match both parts.

/** SQL for the id that workers get for the operation in row `alias`. */
export function operationIdOf(alias: string): string {
  return `(${alias}.id || '@' || ${stampOf(alias)})`;
}

export function stampOf(alias: string): string {
  return epochMicros(`${alias}.created_at`);
}

/** SQL for whether row `alias` is the operation whose id is the text `operationId`. */
export function isOperation(alias: string, operationId: string): string {
  const part = (n: number): string => `split_part(${operationId}::text, '@', ${n})::bigint`;
  return `(${alias}.id = ${part(1)} and ${stampOf(alias)} = ${part(2)})`;
}

/** SQL for the serial id of an operation, or null if the ledger no longer has it. */
export function serialOf(s: string, operationId: string): string {
  return `(select named.id from ${s}.operations named where ${isOperation('named', operationId)})`;
}

/** SQL for the serial ids of those operations in the text array `operationIds` that the ledger has, or null for none. */
export function serialsOf(s: string, operationIds: string): string {
  return `(select array_agg(id) from (select ${serialOf(s, 'given')} as id from unnest(${operationIds}) given) known
           where id is not null)`;
}

/** The serial id alone. It is enough only where an owner's token, which cannot recur either, is matched as well. */
export function serialPart(operationId: string): string {
  return operationId.slice(0, operationId.indexOf('@'));
}

export function stampPart(operationId: string): string {
  return operationId.slice(operationId.indexOf('@') + 1);
}

/** Some ids as the text of a Postgres array, since a list of lists cannot be unnested by row. */
export function idsLiteral(operationIds: readonly string[] | undefined): string | null {
  return operationIds?.length ? `{${operationIds.join(',')}}` : null;
}
