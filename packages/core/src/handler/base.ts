import { checkChoice, checkFunction } from '../options/check.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { AckAfterOption } from './ack-after.ts';
import type { OnFailure } from './on-failure.ts';
import type { HandlerPolicy } from './policy.ts';

/** What every kind of handler has. */
export interface HandlerBase {
  /** @internal */
  readonly policy: HandlerPolicy;
  /** @internal */
  readonly awaitsPublication: boolean;
  /** @internal */
  readonly onFailure: OnFailure<never> | undefined;
}

/** Finishes a handler's contract with how its message is settled, and with the terms of its own kind. */
export function baseOf(
  policy: HandlerPolicy,
  options: AckAfterOption & { readonly onFailure?: unknown },
  terms: Contract = {},
): HandlerBase {
  const ackAfter = checkChoice('ackAfter', options.ackAfter, ['commit', 'publication']);
  const onFailure = options.onFailure as HandlerBase['onFailure'];
  if (onFailure !== undefined) checkFunction('onFailure', onFailure);
  return {
    policy: { ...policy, contract: { ...policy.contract, ...terms, ackAfter, ...(onFailure && { onFailure: true }) } },
    awaitsPublication: ackAfter === 'publication',
    onFailure,
  };
}
