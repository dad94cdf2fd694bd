import { PGlite } from '@electric-sql/pglite';
import { onTestFinished } from 'vitest';
import type { Encryption } from '../src/database/bodies.ts';
import { ledgerClosed } from '../src/database/failures.ts';
import { schemaNamed } from '../src/database/schema.ts';
import { PgliteDatabase } from '../src/drivers/pglite-database.ts';
import { embeddedLedger, type PgliteLedger } from '../src/embedded-ledger.ts';

type TestLedger = PgliteLedger & { readonly schema: string; withEncryption(encryption: Encryption): PgliteLedger };

// Starting PGlite takes seconds, so all the tests of a process share one, and no test's time limit pays for it.
export const database = new PgliteDatabase(() => PGlite.create());
await database.ready();
let made = 0;
/** Migrated schemas whose tests have finished. Migrating costs more than most tests, and emptying far less. */
const spare: string[] = [];

const emptying = (schema: string) => `
  do $$
  declare found text;
  begin
    for found in select tablename from pg_tables where schemaname = 'public' loop
      execute format('drop table if exists public.%I cascade', found);
    end loop;
    -- Dropping a schema discards every cached plan, so an empty public stays.
    if exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = 'public'::regnamespace) then
      drop schema public cascade;
      create schema public;
    end if;
    set local session_replication_role = replica;
    for found in select tablename from pg_tables where schemaname = '${schema}' and tablename not in ('migrations', 'additions') loop
      execute format('delete from ${schema}.%I', found);
    end loop;
    perform setval(seqrelid, seqstart, false) from pg_sequence join pg_class on oid = seqrelid
      where relnamespace = to_regnamespace('${schema}');
  end $$`;

/** It ends with the test, so that nothing which the test left running can write into the next one's ledger. */
function ledgerIn(schema: string): TestLedger {
  let finished = false;
  onTestFinished(() => {
    finished = true;
  });
  const lent = new Proxy(database, {
    get(target, name) {
      if (typeof target[name] !== 'function') return target[name];
      return (...args) => (finished ? Promise.reject(ledgerClosed()) : target[name](...args));
    },
  });
  const open = (encryption?: Encryption) => ({
    ...embeddedLedger(lent, schemaNamed(schema), encryption),
    close: async () => {},
  });
  return { ...open(), schema, withEncryption: open };
}

/** A ledger whose schema is not set up, and is never used again. A test that alters the ledger's tables needs this. */
export function unmigratedLedger(): TestLedger {
  made += 1;
  return ledgerIn(`ledger_${made}`);
}

/**
 * An empty, migrated ledger in a schema that the running test has to itself. Each call drops the user's tables, so
 * tests that use it cannot run concurrently. Closing it does nothing.
 */
export async function freshLedger(): Promise<TestLedger> {
  const used = spare.pop();
  const ledger = used ? ledgerIn(used) : unmigratedLedger();
  await ledger.query(emptying(ledger.schema));
  if (!used) await ledger.migrate();
  onTestFinished(() => void spare.push(ledger.schema));
  return ledger;
}
