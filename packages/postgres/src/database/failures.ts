import { hasCode, invalidOption, messageOf, QuittanceError, RefusedStatement } from '@quittance/core';

export const IN_FAILED_TRANSACTION = '25P02';
/** A deadlock or a serialization failure: it lost to another transaction, and may well succeed next time. */
export const LOST_A_RACE: readonly unknown[] = ['40P01', '40001'];
export const SILENT_TOO_LONG = '25P03';
/** A prepared statement is missing: a pooler such as PgBouncer is lending out the sessions, or someone has reset one. */
export const SESSION_CHANGED = '26000';
/** Raised, in words that are fit to show, for SQL that a person has given to one of the ledger's calls. */
export const USERS_SQL_FAILED = 'QT005';

/** The SQLSTATE of an error that Postgres sent. A socket's error has a `code` too, but no severity. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof Object && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}

/** Whether Postgres reported trouble of its own: a lost connection, no resources, a shutdown or a failover. */
export function isOutage(error: unknown): boolean {
  const state = sqlState(error) ?? '';
  // 08P01 is also the answer to a statement with too few values, which no retry mends.
  return state !== '08P01' && /^(08...|53...|57P0[123]|25006)$/.test(state);
}

const LOCK_NOT_AVAILABLE = '55P03';
const QUERY_CANCELED = '57014';
/** Not supported, bad data, a constraint, a trigger's or a function's error, or one of Postgres's own limits. */
const REFUSED = /^(0A|09|2[1237BF]|3[89]|44|54|P0)/;

/** Whether an error that `explainFailure` has put into words was Postgres giving up on a lock. */
export function isLockTimeout(error: unknown): boolean {
  return messageOf(error).includes(`(SQLSTATE ${LOCK_NOT_AVAILABLE})`);
}

export function invalidLedgerOption(problem: string): QuittanceError {
  return invalidOption(`postgresLedger: ${problem}`);
}

export function ledgerClosed(): QuittanceError {
  return new QuittanceError('LEDGER_UNAVAILABLE', 'The ledger has been closed. Close it only after its workers stop.');
}

/** Names the setting to check. The driver's error is not kept as the cause, since its details can quote a row. */
export function explainFailure(error: unknown, setting: string): QuittanceError {
  if (error instanceof QuittanceError && !hasCode(error, 'TIMEOUT')) return error;
  const state = sqlState(error);
  const cause = state === undefined ? messageOf(error) : `${messageOf(error)} (SQLSTATE ${state})`;
  const misconfigured = (message: string): QuittanceError => new QuittanceError('LEDGER_MISCONFIGURED', message);

  if (state === USERS_SQL_FAILED) return invalidOption(messageOf(error));
  if (state?.startsWith('28') || cause.startsWith('SASL:')) {
    return misconfigured(`Postgres refused the login: ${cause}. Check the user, password and ssl in ${setting}.`);
  }
  if (state === '3D000') {
    return misconfigured(`Postgres has no such database: ${cause}. Create it, or correct its name in ${setting}.`);
  }
  if (state === '42501') {
    return misconfigured(`The ledger lacks a privilege: ${cause}. Grant it to the user in ${setting}.`);
  }
  if (state?.startsWith('42') || state === '3F000') {
    return misconfigured(`The schema is not as the ledger left it: ${cause}. Give it a \`schema\` of its own.`);
  }
  if (state !== undefined && REFUSED.test(state)) {
    return new RefusedStatement(
      `Postgres refuses a statement of the ledger: ${cause}. Look for a trigger, a constraint or an extension that ` +
        'was added to its tables, or a server that is not plain Postgres.',
    );
  }
  const advice = state === undefined && /certificate/i.test(cause) ? adviceOnTls(setting) : adviceOn(state, setting);
  return new QuittanceError('LEDGER_UNAVAILABLE', `The ledger is unavailable: ${cause}. ${advice}`);
}

function adviceOnTls(setting: string): string {
  return `Give the server's CA as ssl.ca or sslrootcert, and in ${setting} use a host name that its certificate has.`;
}

function adviceOn(state: string | undefined, setting: string): string {
  if (state === LOCK_NOT_AVAILABLE || LOST_A_RACE.includes(state)) {
    return 'Another session holds a lock that it needs. If this lasts, find that session in pg_stat_activity.';
  }
  if (state === QUERY_CANCELED) return "A statement took too long. If this lasts, look at the database's load.";
  if (state === '25006') return `The server is read-only. If this lasts, make ${setting} name the primary.`;
  if (state?.startsWith('53')) return 'The server is short of connections, memory or disk.';
  return `If this lasts, check ${setting} and the database that it names.`;
}
