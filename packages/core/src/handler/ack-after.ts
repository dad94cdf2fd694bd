import { checkChoice } from '../options/check.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { HandlerPolicy } from './policy.ts';

/** The option of every handler that can add to the outbox. */
export interface AckAfterOption {
  /** With `publication`, the ack also waits until a broker has confirmed each outbox entry. Default: `commit`. */
  readonly ackAfter?: 'commit' | 'publication' | undefined;
}

/** Finishes a handler's contract with the moment of its ack and the terms of its own kind. */
export function completeContract(
  policy: HandlerPolicy,
  options: AckAfterOption,
  terms: Contract = {},
): { readonly policy: HandlerPolicy; readonly awaitsPublication: boolean } {
  const ackAfter = checkChoice('ackAfter', options.ackAfter, ['commit', 'publication']);
  return {
    policy: { ...policy, contract: { ...policy.contract, ...terms, ackAfter } },
    awaitsPublication: ackAfter === 'publication',
  };
}
