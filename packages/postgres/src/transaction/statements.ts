import {
  type Compensation,
  type Confirmation,
  messageOf,
  type PgDialect,
  QuittanceError,
  type Reservation,
  type TransactionOptions,
} from '@quittance/core';
import { columns, compareIds } from '../database/columns.ts';
import type { Statement } from '../database/database.ts';
import { IN_FAILED_TRANSACTION, sqlState } from '../database/failures.ts';
import { isFinalized } from '../database/finalized.ts';
import type { LedgerDb } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';
import { IS_DISTRIBUTED } from '../migrations/citus.ts';
import { serialPart } from '../rules/operation-id.ts';

export const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** It takes no snapshot and works in a failed transaction, yet restarts the server's idle timer. */
export const KEEP_ALIVE: Statement = { text: ';' };

/** None of these takes a snapshot, so the handler can still choose its isolation level. */
export function opening(
  { database }: LedgerDb,
  { reservation: { owner }, leaseMs, isolationLevel }: TransactionOptions,
): Statement[] {
  const silenceMs = Math.min(Math.ceil(leaseMs), MAX_TIMEOUT_MS);
  return [
    isolationLevel ? `begin isolation level ${isolationLevel}` : 'begin',
    ...(database.embedded ? [] : [`set local idle_in_transaction_session_timeout = ${silenceMs}`]),
    `set local quittance.owner = ${dollarQuoted(owner)}`,
    `set local application_name = ${dollarQuoted(`quittance:${owner}`)}`,
  ].map((text) => ({ text, rowless: true }));
}

const WROTE_NOTHING = 'Its handler wrote nothing through tx.';

/** Postgres gives a transaction an id only when it first writes, or locks a row. */
const IS_UNTOUCHED = 'pg_current_xact_id_if_assigned() is null';

/** Only a statement that changes a table takes this lock on it. It is slow to ask, so only a skip does. */
const HAS_WRITTEN = `exists (select from pg_locks where pid = pg_backend_pid() and locktype = 'relation' and mode = 'RowExclusiveLock')`;

/**
 * The evidence says that an effect is skipped by what the transaction did, whatever its handler returned. `doubtsSkips`
 * is for a transaction whose every statement is that of the handlers that skipped, and `writesLater` for one that has
 * statements behind the fence. The row says whether it was untouched, and names the commit and the server's process.
 */
export function fence(
  { schema, isOnCitus, preparesFence }: LedgerDb,
  began: Reservation,
  confirmations: readonly Confirmation[],
  { doubtsSkips, writesLater }: { readonly doubtsSkips: boolean; readonly writesLater: boolean },
): Statement {
  const held = columns(
    confirmations
      .map((confirmation) => ({ id: serialPart(confirmation.reservation.operationId), confirmation }))
      .sort((a, b) => compareIds(a.id, b.id)),
    ({ id }) => id,
    ({ confirmation }) => confirmation.reservation.fence,
    ({ confirmation }) => confirmation.reservation.owner,
    ({ confirmation }) => (writesLater && doubtsSkips ? null : confirmation.skipped),
    ({ confirmation }) => confirmation.effect?.id,
    ({ confirmation }) => confirmation.awaitsPublication ?? false,
  );
  const alone = confirmations.length === 1;
  const local = !writesLater && confirmations.every(({ effect }) => effect === undefined);
  const untouched = alone
    ? `coalesce($5::text, '${WROTE_NOTHING}')`
    : `array(select coalesce(reason, '${WROTE_NOTHING}') from unnest($2::bigint[], $5::text[]) as given (id, reason))`;
  const written = doubtsSkips && confirmations.some(({ skipped }) => skipped) ? `when ${HAS_WRITTEN} then null` : '';
  // A write to another node takes no id on this one.
  const isUntouched = isOnCitus ? `(${IS_UNTOUCHED} and not ${IS_DISTRIBUTED})` : IS_UNTOUCHED;
  const skipped = local ? `case when ${isUntouched} then ${untouched} ${written} else $5 end` : '$5';
  return {
    text: `select ${local ? isUntouched : 'false'} as untouched,
                  ${schema.sql}.${alone ? 'confirm' : 'confirm_all'}($1, $2, $3, $4, ${skipped}, $6, $7),
                  pg_current_xact_id()::text as commit_id${preparesFence ? '' : ', pg_backend_pid() as process_id'}`,
    prepared: preparesFence,
    values: [began.owner, ...(alone ? held.map(([value]) => value) : held)],
  };
}

/** What follows the fence for operations that skip the rest of their lists. The last release would run that rest. */
export function skipRest({ schema }: LedgerDb, confirmations: readonly Confirmation[]): Statement[] {
  const ids = confirmations
    .filter(({ skipsRest }) => skipsRest)
    .map(({ reservation }) => serialPart(reservation.operationId));
  if (ids.length === 0) return [];
  const text = `update ${schema.sql}.operations set skips_rest = ${isFinalized(schema, 'Skipping the rest of a list')}
                where id = any($1::bigint[])`;
  return [{ text, values: [ids] }];
}

/** The fence of `onFailure`. */
export function failureFence({ schema }: LedgerDb, began: Reservation, compensation: Compensation): Statement {
  const { reservation, handled = null, awaitsPublication = false } = compensation;
  const { operationId, fence, owner } = reservation;
  return {
    text: `select ${schema.sql}.end_failure($1, $2, $3, $4, $5, $6)`,
    values: [began.owner, serialPart(operationId), fence, owner, handled, awaitsPublication],
  };
}

/** Puts the fence's refusals into words. `swallowed` is the handler's error that had already failed the transaction. */
export function explainRefusal(error: unknown, swallowed: unknown): unknown {
  switch (sqlState(error)) {
    case 'QT001':
      return new QuittanceError(
        'FENCED',
        'The commit was refused, because this is no longer the transaction that the worker began. ' +
          'A handler must not run RESET ALL or set quittance.owner.',
      );
    case 'QT002':
      return new QuittanceError('FENCED', 'The reservation has ended or been taken over, so nothing was committed.');
    case IN_FAILED_TRANSACTION:
      return new QuittanceError(
        'TRANSACTION_ROLLED_BACK',
        `The transaction was rolled back, because a statement failed and the handler went on: ` +
          `${messageOf(swallowed ?? error)}. Let the error through, or put a SAVEPOINT around that statement.`,
        { cause: swallowed },
      );
    default:
      return error;
  }
}

/** Reads the arguments of `tx.query`. The values are copied, since the statement may wait for its turn. */
export function handlerStatement(first: unknown, second: unknown): Statement {
  const given: { text?: unknown; values?: unknown } & PgDialect = first instanceof Object ? first : { text: first };
  const values = second ?? given.values ?? [];
  if (typeof given.text !== 'string' || given.text.includes('\0') || !Array.isArray(values)) {
    throw new TypeError('tx.query takes SQL text with no NUL in it and an array of values, or { text, values }.');
  }
  return { text: given.text, values: [...values], forUser: true, rowMode: given.rowMode, types: given.types };
}
