/** What a `QuittanceError` is about. Later releases may add codes. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'SOURCE_UNREACHABLE'
  | 'SOURCE_NOT_FOUND'
  | 'SOURCE_DENIED'
  | 'LEDGER_UNAVAILABLE'
  | 'LEDGER_MISCONFIGURED'
  | 'SCHEMA_TOO_OLD'
  | 'SCHEMA_TOO_NEW'
  | 'TRANSACTION_CONTROL'
  | 'TRANSACTION_ENDED'
  | 'TRANSACTION_ROLLED_BACK'
  | 'FENCED'
  | 'LEASE_CAP'
  | 'LEASE_STALLED'
  | 'LEASE_LOST'
  | 'NOT_FOUND'
  | 'NOT_INDETERMINATE'
  | 'COMPENSATED'
  | 'NOT_CORRECTABLE'
  | 'OPEN_WORK'
  | 'UNKNOWN_DESTINATION'
  | 'INVALID_MESSAGE'
  | 'CODEC_UNAVAILABLE'
  | 'STOPPING'
  | 'TIMEOUT'
  | 'WORKER_STATE';

// A process can load this package twice, through `import` and `require`, so `instanceof` goes by a shared mark.
const QUITTANCE_ERROR = Symbol.for('quittance.QuittanceError');
const PERMANENT_ERROR = Symbol.for('quittance.PermanentError');

const STALE_VIEW = Symbol.for('quittance.StaleView');
const REFUSED_STATEMENT = Symbol.for('quittance.RefusedStatement');

function isMarked(value: unknown, mark: symbol): boolean {
  return value instanceof Object && mark in value;
}

function descends(value: unknown, from: object): boolean {
  return Function.prototype[Symbol.hasInstance].call(from, value);
}

/** An error raised by Quittance itself. Its `code` is stable; its message names the cause and the fix. */
export class QuittanceError extends Error {
  override name = 'QuittanceError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    Object.defineProperty(this, QUITTANCE_ERROR, {});
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass inherits this, and must not match every such error.
    return this === QuittanceError ? isMarked(value, QUITTANCE_ERROR) : descends(value, this);
  }
}

/** Throw it from a handler when no retry can succeed: the operation fails for good and its message is dead-lettered. */
export class PermanentError extends Error {
  override name = 'PermanentError';

  constructor(message?: string, options?: ErrorOptions) {
    super(message, options);
    Object.defineProperty(this, PERMANENT_ERROR, {});
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: as above.
    return this === PermanentError ? isPermanent(value) : descends(value, this);
  }
}

export function isPermanent(error: unknown): boolean {
  return isMarked(error, PERMANENT_ERROR);
}

export function hasCode(error: unknown, code: ErrorCode): error is QuittanceError {
  return error instanceof QuittanceError && error.code === code;
}

/** The text of anything that can be thrown. A failed connection to several addresses has no message of its own. */
export function messageOf(error: unknown): string {
  try {
    if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
    if (error instanceof Error) return String(error.message || error.name);
    return error instanceof Object && 'message' in error ? String(error.message) : String(error);
  } catch {
    return 'a thrown value that has no text';
  }
}

/** The ledger is not as a delivery had seen it, so nothing that the delivery has learned there can be relied on. */
export class StaleView extends QuittanceError {
  constructor(message: string) {
    super('FENCED', message);
    Object.defineProperty(this, STALE_VIEW, {});
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return isMarked(value, STALE_VIEW);
  }
}

/** Adds a shard's name to the error that some work on it ends with. */
export async function onShard<Result>(
  { name }: { readonly name: string },
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof QuittanceError
      ? new QuittanceError(error.code, `Shard ${name}: ${messageOf(error)}`)
      : error;
  }
}

export function operationGone(): StaleView {
  return new StaleView('The ledger no longer has this operation. It has lost commits, or the operation was pruned.');
}

/** The database is up, and rejects one of the ledger's own statements. It will again until a person changes something. */
export class RefusedStatement extends QuittanceError {
  constructor(message: string) {
    super('LEDGER_MISCONFIGURED', message);
    Object.defineProperty(this, REFUSED_STATEMENT, {});
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return isMarked(value, REFUSED_STATEMENT);
  }
}
