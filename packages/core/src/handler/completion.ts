import { checkKeys, invalidOption } from '../options/check.ts';
import type { CallResult, Completion, Data } from '../ports/ledger/calls.ts';
import type { CallRef } from '../ports/ledger/intervention.ts';
import { asAnswer, type Confirmed, type NotApplied } from './answers.ts';

const MAX_DATA_BYTES = 8 * 1024;

/** Checks the arguments of `complete`. `redact` makes the answer's reason fit for the evidence. */
export function completionOf(call: CallRef, given: unknown, redact: (reason: string) => string): Completion {
  const answer = asAnswer(given);
  if (answer?.outcome !== 'confirmed' && answer?.outcome !== 'not-applied') {
    throw invalidOption('complete takes an operation, and then confirmed(id) or notApplied(reason).');
  }
  checkKeys('complete', call, ['workflow', 'key', 'tenant', 'idempotencyKey']);
  const { workflow, key, tenant = '', idempotencyKey } = call;
  for (const [field, value] of Object.entries({ workflow, key, tenant, idempotencyKey: idempotencyKey ?? '' })) {
    if (typeof value !== 'string') throw invalidOption(`complete: ${field} must be a string, not ${typeof value}.`);
  }
  return { identity: { workflow, key, tenant }, providerKey: idempotencyKey, result: resultOf(answer, redact) };
}

/** What the ledger keeps of a provider's answer. It never throws, since the answer is evidence. */
export function resultOf(answer: Confirmed | NotApplied, redact: (reason: string) => string): CallResult {
  const data = dataOf(answer.data);
  if (answer.outcome === 'confirmed') return { result: 'confirmed', effectId: answer.id, data };
  const { retry, retryAfterMs, newKey } = answer;
  return { result: 'not-applied', reason: redact(answer.reason), final: !retry, retryAfterMs, newKey, data };
}

function dataOf(value: unknown): Data | undefined {
  if (value === undefined) return undefined;
  try {
    const json = JSON.stringify(value);
    const bytes = Buffer.byteLength(json);
    return bytes > MAX_DATA_BYTES ? { dropped: `It is ${bytes} bytes, above the limit of 8 KiB.` } : { json };
  } catch {
    // The error's own text can quote the value.
    return { dropped: 'It cannot be written as JSON.' };
  }
}
