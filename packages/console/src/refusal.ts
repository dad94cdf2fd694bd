import { type ErrorCode, messageOf, QuittanceError, safeReason } from '@quittance/core';

/** Ends a request, and says why. */
export class Refusal extends Error {
  readonly status: number;
  /** The name of the form's field that is at fault. */
  readonly field: string | undefined;

  constructor(status: number, message: string, field?: string) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** A form that was sent and not accepted. */
export interface RefusedForm {
  /** Where it was sent. */
  readonly to: string;
  readonly typed: URLSearchParams;
  readonly refusal: Refusal;
}

const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_OPTION: 400,
  INVALID_MESSAGE: 400,
  NOT_FOUND: 404,
  NOT_INDETERMINATE: 409,
  COMPENSATED: 409,
  NOT_CORRECTABLE: 409,
  OPEN_WORK: 409,
  WORKER_STATE: 409,
};

/** The ledger's errors begin with the call and the argument at fault. */
const ARGUMENT = /^[a-z]\w+: (\w+)(?= must| is | \()/;
const FIELDS: Readonly<Record<string, string>> = {
  by: 'Your name',
  effectId: 'The id',
  custodyId: "The message's number",
  after: 'The start of the page',
};

/** Any error, in words for a person who has not called the API. */
export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const status = error instanceof QuittanceError ? (STATUSES[error.code] ?? 503) : 500;
  const message = safeReason(messageOf(error), {});
  const field = ARGUMENT.exec(message)?.[1];
  if (field === undefined) return new Refusal(status, message);
  return new Refusal(status, message.replace(ARGUMENT, FIELDS[field] ?? `The ${field}`), field);
}
