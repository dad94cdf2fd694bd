import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkCount, checkFunction, invalidOption } from '../options/check.ts';
import { formatDuration, parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';
import type { Transaction } from '../ports/ledger/transaction.ts';
import type { AckAfterOption } from './ack-after.ts';
import type { Absent, Confirmed, NotApplied, Pending, RetryLater } from './answers.ts';
import { baseOf, type HandlerBase } from './base.ts';
import type { HandlerContext } from './context.ts';
import type { TransactionSettings } from './driver.ts';
import type { OnFailureOption } from './on-failure.ts';
import { type HandlerOptions, type PayloadOf, resolvePolicy } from './options.ts';
import type { HandlerPolicy, Provider } from './policy.ts';
import type { RecordEffect } from './transactional.ts';

/** What `attempt` and `lookup` are given. */
export type ExternalContext = HandlerContext & {
  /**
   * The same for every call of this operation, until an answer asks for a new key. Send it, so that the provider can
   * suppress a repeat or find the effect.
   */
  readonly idempotencyKey: string;
};

type CallAnswer = Confirmed | NotApplied | Pending | RetryLater;
type LookupAnswer = Confirmed | Absent | Pending | (NotApplied & { readonly retry: false });

/** The options of `external`. */
export interface ExternalOptions<Schema extends StandardSchemaV1 | undefined = undefined, Tx = Transaction>
  extends HandlerOptions<Schema>,
    TransactionSettings<Tx>,
    OnFailureOption<PayloadOf<Schema>, Tx>,
    AckAfterOption {
  /**
   * Calls the provider. A throw, a timeout or any other result means that the outcome is unknown. Losing the broker's
   * lease does not abort a call.
   */
  readonly attempt: (payload: PayloadOf<Schema>, context: ExternalContext) => CallAnswer | Promise<CallAnswer>;
  /**
   * Asks the provider what became of the call. Leave it out where the provider cannot be asked. While a call is
   * pending, `absent()` changes nothing and `lookups` sets no limit. After the ledger has lost commits, it is also
   * asked about the keys that `newKey` could have led to: as many as there are attempts, up to 20.
   */
  readonly lookup?:
    | ((payload: PayloadOf<Schema>, context: ExternalContext) => LookupAnswer | Promise<LookupAnswer>)
    | undefined;
  /**
   * A local write that commits together with the evidence. If it fails, only it is retried, until the calls and its own
   * tries come to twice `retry.attempts`. The message then waits for a person.
   */
  readonly record?: RecordEffect<PayloadOf<Schema>, Tx> | undefined;
  /** For how long the provider suppresses a repeat of `idempotencyKey`. Leave it out where it does not. */
  readonly idempotencyWindow?: Duration | undefined;
  /**
   * Declares that a call has landed this long after its deadline or never will, so that `absent()` then allows a
   * repeat.
   */
  readonly absentAfter?: Duration | undefined;
  /** How many lookups may settle nothing before a person must decide. They are spaced by `retry.delay`. Default 10. */
  readonly lookups?: number | undefined;
}

/** A handler made by `external`, ready for a consumer. */
export interface ExternalHandler extends HandlerBase {
  readonly kind: 'external';
  /** @internal */
  readonly provider: Provider;
  /** @internal */
  attempt(payload: unknown, context: ExternalContext): unknown;
  /** @internal */
  lookup?(payload: unknown, context: ExternalContext): unknown;
  /** @internal */
  readonly record: RecordEffect<never> | undefined;
}

/**
 * Makes a handler whose effect is a call to another system. The intent commits before the call, and a call whose
 * outcome is unknown is repeated only where the provider's guarantees make that safe. Otherwise a person decides.
 */
export function external<Schema extends StandardSchemaV1 | undefined = undefined, Tx = Transaction>(
  options: ExternalOptions<Schema, Tx>,
): ExternalHandler {
  const own = ['attempt', 'lookup', 'record', 'idempotencyWindow', 'absentAfter', 'lookups'];
  const policy = resolvePolicy('external', options, own);
  const { attempt, lookup, record } = options;
  checkFunction('attempt', attempt);
  if (lookup !== undefined) checkFunction('lookup', lookup);
  if (record !== undefined) checkFunction('record', record);

  const provider = resolveProvider(options, policy);
  const terms = {
    idempotencyWindowMs: provider.windowMs,
    absentAfterMs: provider.absentAfterMs,
    lookups: provider.maxLookups,
  };
  return {
    kind: 'external',
    ...baseOf(policy, options, terms),
    provider,
    attempt,
    lookup,
    record: record as RecordEffect<never> | undefined,
  };
}

function resolveProvider(
  options: Pick<ExternalOptions, 'idempotencyWindow' | 'absentAfter' | 'lookups'> & { readonly lookup?: unknown },
  { lease, retentionMs }: HandlerPolicy,
): Provider {
  const { idempotencyWindow, absentAfter, lookup, lookups } = options;
  if (lookup === undefined && (absentAfter !== undefined || lookups !== undefined)) {
    throw invalidOption(
      `${absentAfter === undefined ? 'lookups' : 'absentAfter'} has no effect without lookup. Add lookup, or leave it out.`,
    );
  }
  const windowMs =
    idempotencyWindow === undefined ? undefined : parseDuration('idempotencyWindow', idempotencyWindow, { minMs: 1 });
  if (windowMs !== undefined && windowMs > retentionMs) {
    throw invalidOption(
      `retention (${formatDuration(retentionMs)}) is below idempotencyWindow (${formatDuration(windowMs)}), so the ` +
        "evidence would go before the provider's memory of the call. Raise retention.",
    );
  }
  return {
    windowMs,
    absentAfterMs: absentAfter === undefined ? undefined : parseDuration('absentAfter', absentAfter),
    capMs: lease.capMs,
    maxLookups: lookup === undefined ? 0 : checkCount('lookups', lookups ?? 10),
  };
}
