import { checkKeys, type Intervention, invalidOption } from '@quittance/core';
import { isStorable } from '../database/schema.ts';

const MAX_LENGTH = 1000;

/** Whatever a person does to the ledger is kept with who they are and why. */
export function checkIntervention(call: string, intervention: Intervention | undefined): void {
  for (const field of ['by', 'reason'] as const) {
    const text = intervention?.[field];
    if (!isStorable(text) || text.trim() === '' || text.length > MAX_LENGTH) {
      throw invalidOption(`${call}: ${field} must be text of 1 to ${MAX_LENGTH} characters, for the evidence.`);
    }
  }
}

/** The same for a call that takes no options beside these two and `others`. */
export function checkDecision(call: string, decision: Intervention, ...others: string[]): void {
  checkIntervention(call, decision);
  checkKeys(call, decision, ['by', 'reason', ...others]);
}
