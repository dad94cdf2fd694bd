import { invalidOption } from '@quittance/core';

export const DEFAULT_SCHEMA = 'quittance';
const MAX_NAME_BYTES = 63;

export interface Schema {
  readonly name: string;
  /** The name as a quoted identifier. */
  readonly sql: string;
}

export function schemaNamed(name: string = DEFAULT_SCHEMA): Schema {
  // Postgres would cut a longer name short without an error, and two ledgers could then share one schema.
  if (!isStorable(name) || name === '' || name.startsWith('pg_') || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw invalidOption(
      `schema (${JSON.stringify(name)}) must be a name of 1 to ${MAX_NAME_BYTES} bytes that does not start with ` +
        `"pg_". Leave it out to use "${DEFAULT_SCHEMA}".`,
    );
  }
  return { name, sql: `"${name.replaceAll('"', '""')}"` };
}

/** Whether a value is text that Postgres keeps exactly: no NUL, and no half of a surrogate pair. */
export function isStorable(value: unknown): value is string {
  return typeof value === 'string' && !value.includes('\0') && !/\p{Surrogate}/u.test(value);
}

/** Quotes text for the places that take no parameter, with a tag that the text cannot close. */
export function dollarQuoted(text: string): string {
  let tag = '$q$';
  for (let n = 1; `${text}$`.includes(tag); n += 1) tag = `$q${n}$`;
  return `${tag}${text}${tag}`;
}

/** Builds a statement's text once for each schema. It is for those that run often, whose texts are long. */
export function perSchema(build: (s: string) => string): (s: string) => string {
  const texts = new Map<string, string>();
  return (s) => {
    if (!texts.has(s)) texts.set(s, build(s));
    return texts.get(s) as string;
  };
}
