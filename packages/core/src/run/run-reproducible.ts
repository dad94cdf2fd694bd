import { types } from 'node:util';
import { PermanentError } from '../errors.ts';
import { effectIdFlaw } from '../handler/answers.ts';
import type { ReproducibleHandler } from '../handler/reproducible.ts';
import type { EffectReceipt } from '../ports/ledger/operation.ts';
import type { Attempt } from './attempt.ts';
import { invoke, unlessDeferred } from './invoke.ts';

export async function runReproducible(handler: ReproducibleHandler, attempt: Attempt): Promise<EffectReceipt> {
  const { payload, identity } = attempt.operation;
  const output = handler.output && {
    name: textOf('The result of output.name', handler.output.name(payload)),
    version: versionOf(handler.output.version(payload)),
  };

  const context = attempt.context({});
  const result = unlessDeferred('run', await invoke(attempt, 'run', [payload], context));
  const reference = textOf('The reference that run returned', result);
  attempt.lease.throwIfEnded();
  attempt.lease.advance();
  if ((await invoke(attempt, 'validate', [payload, reference], context)) !== true)
    throw new Error('validate did not return true for the output.');

  const { workflow, tenant } = identity;
  const { store } = attempt.parts.ledger;
  if (output && !(await store.claimOutput(attempt.transaction.tx, { ...output, workflow, tenant, reference }))) {
    return attempt.commit({ effect: { id: reference }, skipped: 'A newer version of this output had been committed.' });
  }
  return attempt.commitEffect(handler, { id: reference });
}

function textOf(what: string, value: unknown): string {
  const flaw = effectIdFlaw(value);
  if (flaw !== undefined) throw new PermanentError(`${what} ${flaw}.`);
  return String(value);
}

function versionOf(value: unknown): bigint {
  const digits = String(types.isDate(value) ? value.getTime() : value);
  if (/^-?\d{1,40}$/.test(digits) && (typeof value !== 'number' || Number.isSafeInteger(value))) return BigInt(digits);
  throw new PermanentError('The result of output.version is not a whole number or a Date.');
}
