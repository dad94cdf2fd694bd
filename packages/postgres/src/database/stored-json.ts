/**
 * The JSON that a query builds for a `Shape`: times in milliseconds, documents as text, and null for what is absent.
 */
export type Stored<Shape> = { readonly '~shape'?: Shape };

const TIMES = new Set([
  'at',
  'startedAt',
  'expiresAt',
  'receivedAt',
  'retryAt',
  'storedAt',
  'dueAt',
  'retainedUntil',
  'deadline',
  'since',
  'until',
  'attemptedAt',
  'deliverAt',
  'failedAt',
  'firstAt',
  'lastAt',
]);

/** They travel as text, so that a field of theirs is never taken for a time. */
const DOCUMENTS = new Set(['terms', 'scope']);

export function revive<Shape>(stored: Stored<Shape>): Shape {
  return reviveField('', stored) as Shape;
}

function reviveField(name: string, value: unknown): unknown {
  if (DOCUMENTS.has(name)) return JSON.parse(String(value ?? '{}'));
  if (value === null) return undefined;
  if (TIMES.has(name)) return new Date(Number(value));
  if (Array.isArray(value)) return value.map((item) => reviveField('', item));
  if (typeof value !== 'object') return value;
  return Object.fromEntries(Object.entries(value).map(([field, inner]) => [field, reviveField(field, inner)]));
}
