import type { FailureCause } from '../ports/ledger/operation.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { Handled, NoAnswer, RetryLater } from './answers.ts';
import type { TransactionalContext } from './context.ts';

/** Why an operation failed for good. */
export interface Failure {
  readonly cause: FailureCause;
  /** As the evidence has it, after `redact`. */
  readonly reason: string;
  /** What `notApplied` was given, where the cause is `refusal`. */
  readonly data: unknown;
}

type Returned = Handled | RetryLater | NoAnswer;

export type OnFailure<Payload, Tx = Transaction> = (
  payload: Payload,
  failure: Failure,
  context: TransactionalContext<Tx>,
) => Returned | PromiseLike<Returned>;

/** An option of every kind of handler. */
export interface OnFailureOption<Payload, Tx> {
  /**
   * Commits once when the operation has failed for good, and never while a call is in doubt. Return `handled(reason)`
   * if no person is needed. Otherwise the message is then a dead letter.
   */
  readonly onFailure?: OnFailure<Payload, Tx> | undefined;
}
