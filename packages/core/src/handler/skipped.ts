import { checkFlag, checkKeys, invalidOption } from '../options/check.ts';

const SKIPPED: unique symbol = Symbol.for('quittance.skipped');

/** What `skipped` returns. */
export interface Skipped {
  readonly [SKIPPED]: string;
  /** @internal */
  readonly rest: boolean;
}

/**
 * Return it from `run` to say that the message rightly needs no write. The evidence keeps the reason. With `rest`, the
 * later handlers of the list are skipped too, on every delivery.
 */
export function skipped(reason: string, options: { readonly rest?: boolean | undefined } = {}): Skipped {
  if (typeof reason !== 'string' || reason.trim() === '') {
    throw invalidOption(`skipped() needs a reason for the evidence, such as skipped('test order').`);
  }
  checkKeys('skipped()', options, ['rest']);
  return { [SKIPPED]: reason, rest: checkFlag('skipped(): rest', options.rest ?? false) };
}

/** What the handler said, its reason not yet redacted, if `value` came from `skipped`. */
export function asSkip(value: unknown): { readonly reason: string; readonly rest: boolean } | undefined {
  const { [SKIPPED]: reason, rest = false } = (value ?? {}) as Partial<Skipped>;
  return reason === undefined ? undefined : { reason, rest };
}
