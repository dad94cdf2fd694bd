import type { Refusal } from '../refusal.ts';
import { type Dialect, declare } from './dialect.ts';
import { type Parsed, parseJson } from './parse.ts';

/** An object or a list, or a string with one inside. */
export const BEGINS_LIKE_JSON: RegExp = /^\s*(?:\{\s*["}]|\[\s*(?:[[\]{"]|\d+\s*,)|"[[{])/;

/** Takes a payload out of its wrapper and out of its string, where it has them. Never throws. */
export function unnest(outer: Parsed, dialect: Dialect): Parsed | Refusal {
  const value = isWrapper(outer.value) ? outer.value.payload : outer.value;
  return typeof value === 'string' ? parseJson(value, dialect, 'The string in the body') : { ...outer, value };
}

/**
 * A sentence for a reason, if a payload that was read without `nested` looks as if it needs it. Such a payload is valid,
 * so only the code that looks for a field in it can find that something is wrong.
 */
export function nestingHint(payload: unknown): string | undefined {
  if (isInString(payload)) return `The payload is JSON inside a string. ${declare('nested')}`;
  return isWrapper(payload) ? `The payload is wrapped in { schema, payload }. ${declare('nested')}` : undefined;
}

export function isInString(payload: unknown): boolean {
  const value = isWrapper(payload) ? payload.payload : payload;
  return typeof value === 'string' && BEGINS_LIKE_JSON.test(value);
}

function isWrapper(value: unknown): value is { readonly payload: unknown } {
  if (typeof value !== 'object' || value === null) return false;
  return 'schema' in value && 'payload' in value && typeof value.schema === 'object' && Object.keys(value).length === 2;
}
