import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkFunction, checkKeys, checkSyncFunction } from '../options/check.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { AckAfterOption } from './ack-after.ts';
import type { RetryLater } from './answers.ts';
import { baseOf, type HandlerBase } from './base.ts';
import type { HandlerContext } from './context.ts';
import type { TransactionSettings } from './driver.ts';
import type { OnFailureOption } from './on-failure.ts';
import { type HandlerOptions, type PayloadOf, resolvePolicy } from './options.ts';
import type { RecordEffect } from './transactional.ts';

/** Says which thing a message rebuilds, and how new its input is. */
interface OutputOptions<Payload> {
  readonly name: (payload: Payload) => string | number;
  /** A whole number or a time. Of two runs for one name, the higher version stands, whichever finishes last. */
  readonly version: (payload: Payload) => number | bigint | string | Date;
}

/** The options of `reproducible`. */
export interface ReproducibleOptions<Schema extends StandardSchemaV1 | undefined = undefined, Tx = Transaction>
  extends HandlerOptions<Schema>,
    TransactionSettings<Tx>,
    OnFailureOption<PayloadOf<Schema>, Tx>,
    AckAfterOption {
  /**
   * Makes the output and returns a reference to it, such as a path. It may run any number of times, even twice at once,
   * so each run must write to a place of its own: put `fence` in the name.
   */
  readonly run: (
    payload: PayloadOf<Schema>,
    context: HandlerContext,
  ) => string | RetryLater | Promise<string | RetryLater>;
  /** Reads the output back. Only `true` lets the reference commit. */
  readonly validate: (
    payload: PayloadOf<Schema>,
    reference: string,
    context: HandlerContext,
  ) => boolean | Promise<boolean>;
  /** Points your own tables at the output, in the transaction that commits the reference. */
  readonly record?: RecordEffect<PayloadOf<Schema>, Tx> | undefined;
  /** Needed where different operations rebuild one thing. `record` does not run for an output that is outdated. */
  readonly output?: OutputOptions<PayloadOf<Schema>> | undefined;
}

/** A handler made by `reproducible`, ready for a consumer. */
export interface ReproducibleHandler extends HandlerBase {
  readonly kind: 'reproducible';
  /** @internal */
  run(payload: unknown, context: HandlerContext): unknown;
  /** @internal */
  validate(payload: unknown, reference: string, context: HandlerContext): unknown;
  /** @internal */
  readonly record: RecordEffect<never> | undefined;
  /** @internal */
  readonly output: { name(payload: unknown): unknown; version(payload: unknown): unknown } | undefined;
}

/** Makes a handler whose work is safe to repeat. The message is acknowledged once a validated output is on record. */
export function reproducible<Schema extends StandardSchemaV1 | undefined = undefined, Tx = Transaction>(
  options: ReproducibleOptions<Schema, Tx>,
): ReproducibleHandler {
  const policy = resolvePolicy('reproducible', options, ['run', 'validate', 'record', 'output']);
  const { run, validate, record, output } = options;
  checkFunction('run', run);
  checkFunction('validate', validate);
  if (record !== undefined) checkFunction('record', record);
  if (output !== undefined) {
    checkKeys('output', output, ['name', 'version']);
    checkSyncFunction('output.name', output.name);
    checkSyncFunction('output.version', output.version);
  }
  const terms = { versionedOutput: output !== undefined };
  return {
    kind: 'reproducible',
    ...baseOf(policy, options, terms),
    run,
    validate,
    record: record as RecordEffect<never> | undefined,
    output,
  };
}
