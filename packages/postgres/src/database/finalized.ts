import { DEFAULT_SCHEMA, dollarQuoted, type Schema } from './schema.ts';

export function migrateCommand({ name }: Schema): string {
  if (name === DEFAULT_SCHEMA) return 'quittance migrate';
  return `quittance migrate --schema ${/^\w+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`}`;
}

/** The refusal of a feature whose rows a worker of the last release would misread. */
export function finalizeFirst(schema: Schema, feature: string): string {
  return (
    `${feature} is not safe while a worker of the last release could start. Once all workers are upgraded, run ` +
    `\`${migrateCommand(schema)} --finalize\`. After that there is no going back to that release.`
  );
}

/** SQL for whether the ledger has taken the step that ends rollback. */
export function hasLastVersion(s: string): string {
  return `exists (select from ${s}.migrations where version >= 5)`;
}

/** SQL that is true, or else raises that refusal. It is for statements in a user's own transaction. */
export function isFinalized(schema: Schema, feature: string): string {
  return `${schema.sql}.raise_unless(${hasLastVersion(schema.sql)}, ${dollarQuoted(finalizeFirst(schema, feature))})`;
}
