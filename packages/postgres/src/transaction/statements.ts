import {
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
import type { LedgerDb } from '../database/ledger-db.ts';
import { dollarQuoted } from '../database/schema.ts';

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

export function fence({ schema }: LedgerDb, began: Reservation, confirmations: readonly Confirmation[]): Statement {
  const held = columns(
    confirmations.toSorted((a, b) => compareIds(a.reservation.operationId, b.reservation.operationId)),
    ({ reservation }) => reservation.operationId,
    ({ reservation }) => reservation.fence,
    ({ reservation }) => reservation.owner,
    ({ skipped }) => skipped,
    ({ effectId }) => effectId,
    ({ awaitsPublication = false }) => awaitsPublication,
  );
  const alone = confirmations.length === 1;
  return {
    text: `select ${schema.sql}.${alone ? 'confirm' : 'confirm_all'}($1, $2, $3, $4, $5, $6, $7)`,
    values: [began.owner, ...(alone ? held.map(([value]) => value) : held)],
    rowless: true,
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
