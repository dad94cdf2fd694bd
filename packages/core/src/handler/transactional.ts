import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkFunction, invalidOption } from '../options/check.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { AckAfterOption } from './ack-after.ts';
import { baseOf, type HandlerBase } from './base.ts';
import type { EffectResult, TransactionalContext } from './context.ts';
import type { TransactionSettings } from './driver.ts';
import type { OnFailureOption } from './on-failure.ts';
import { type HandlerOptions, type PayloadOf, resolvePolicy } from './options.ts';
import type { BatchContext, Writes, WritesContext } from './shared-commit.ts';

/** A local write that commits together with the evidence of an effect made elsewhere. A throw is retried. */
export type RecordEffect<Payload, Tx = Transaction> = (
  payload: Payload,
  evidence: EffectResult,
  context: TransactionalContext<Tx>,
) => unknown;

/** The three ways to make the effect. Each can run more than once for an operation, but only one run commits. */
interface Forms<Payload, Tx> {
  /**
   * Makes the effect through `tx` and `outbox`, in a transaction of its own, or returns `skipped(reason)`. It must have
   * no effect outside `tx`. A throw rolls back and is retried.
   */
  run: (payload: Payload, context: TransactionalContext<Tx>) => unknown;
  /**
   * Returns the statements that make the effect, or `skipped(reason)`. Those of many messages share one commit. They
   * may be run several times, so do not change an object in `values` afterwards. Each text is one statement, and its
   * rows are not read. Transaction control and savepoints are refused.
   */
  writes: (payload: Payload, context: WritesContext) => Writes | Promise<Writes>;
  /**
   * Like `run`, for all the messages that are ready at once. After a failure it is called again with each half, and
   * only a message that fails alone spends an attempt.
   */
  runBatch: (payloads: Payload[], context: BatchContext<Tx>) => unknown;
}

type Form = keyof Forms<unknown, unknown>;

const FORMS = ['run', 'writes', 'runBatch'] satisfies Form[];

type OneForm<Payload, Tx> = {
  [Name in Form]: Readonly<Pick<Forms<Payload, Tx>, Name> & Partial<Record<Exclude<Form, Name>, undefined>>>;
}[Form];

/** The options of `transactional`, with exactly one of `run`, `writes` and `runBatch`. */
export type TransactionalOptions<
  Schema extends StandardSchemaV1 | undefined = undefined,
  Tx = Transaction,
> = HandlerOptions<Schema> &
  AckAfterOption &
  TransactionSettings<Tx> &
  OnFailureOption<PayloadOf<Schema>, Tx> &
  OneForm<PayloadOf<Schema>, Tx>;

/** A handler made by `transactional`, ready for a consumer. */
export interface TransactionalHandler extends HandlerBase {
  readonly kind: 'transactional';
  /** @internal It has exactly one of these three. */
  readonly run?: Forms<unknown, Transaction>['run'];
  /** @internal */
  readonly writes?: Forms<unknown, Transaction>['writes'];
  /** @internal */
  readonly runBatch?: Forms<unknown, Transaction>['runBatch'];
}

/**
 * Makes a handler whose effect is one transaction in the ledger's database. Its writes and the evidence of them commit
 * together, and only then is the message acknowledged. Throws `INVALID_OPTION` if an option is wrong.
 */
export function transactional<Schema extends StandardSchemaV1 | undefined = undefined, Tx = Transaction>(
  options: TransactionalOptions<Schema, Tx>,
): TransactionalHandler {
  const policy = resolvePolicy('transactional', options, FORMS);
  const [form = 'run', another] = FORMS.filter((name) => options[name] !== undefined);
  if (another) throw invalidOption(`transactional() has both ${form} and ${another}. Keep one of them.`);
  checkFunction(form, options[form]);
  return { kind: 'transactional', ...baseOf(policy, options), [form]: options[form] };
}
