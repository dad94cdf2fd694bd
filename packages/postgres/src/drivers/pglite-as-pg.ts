import type { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import type { Reply, Statement } from '../database/database.ts';
import { SESSION_CHANGED, sqlState } from '../database/failures.ts';
import { ownParserOf, Replies } from './pg-replies.ts';
import { preparedOn, writeRoundTrip } from './pg-wire.ts';

// Values are written and rows are read here as on a server, so that a test sees what production will.

const OID = { bytea: 17, int8: 20 };

/** Where PGlite's own parsers differ from pg's. */
const USERS_PARSERS = {
  [OID.int8]: String,
  [OID.bytea]: (text: string): Buffer => Buffer.from(text.slice(2), 'hex'),
};

const OWN_PARSERS = new WeakMap<PGlite, PGlite['parsers']>();

/** Runs one statement. Each of the ledger's own is parsed once, since planning costs more than running it. */
export async function runAsPg(engine: PGlite, statement: Statement): Promise<Reply> {
  const known = preparedOn(engine);
  const { bytes, names } = writeRoundTrip([{ ...statement, prepared: !statement.forUser }], known);
  const replies = new Replies([statement], pg.types);
  // The COMMIT that follows goes through `exec`, which writes to the disk.
  const messages = await engine.execProtocolStream(bytes, { syncToFs: statement.forUser === true }).catch((error) => {
    // Someone ran DEALLOCATE. The caller's next try prepares them again.
    if (sqlState(error) === SESSION_CHANGED) known.clear();
    throw error;
  });
  for (const name of names) known.add(name);
  for (const message of messages) {
    const { name, fields, text = '' }: { name: string; fields?: unknown[]; text?: string } = message;
    if (name === 'rowDescription') replies.describe(fields?.map((field) => ({ ...Object(field), format: 'text' })));
    if (name === 'dataRow') replies.addRow(fields);
    if (name === 'commandComplete' || name === 'emptyQuery') replies.complete(text);
  }
  if (replies.unreadable) throw replies.unreadable;
  return replies.all[0] as Reply;
}

/** Runs a text that has no values, and may be several statements. The reply is that of the last. */
export async function runScript(engine: PGlite, { text, forUser, rowless }: Statement): Promise<Reply> {
  const parsers = forUser || rowless ? USERS_PARSERS : ownParsers(engine);
  const result = (await engine.exec(text, { parsers })).at(-1);
  const rows = result?.rows ?? [];
  return { command: result?.command ?? '', rows, rowCount: result?.affectedRows || rows.length };
}

/** An engine learns its types as it starts, so its table never changes. */
function ownParsers(engine: PGlite): PGlite['parsers'] {
  let parsers = OWN_PARSERS.get(engine);
  if (!parsers) {
    parsers = Object.fromEntries(Object.keys(engine.parsers).map((oid) => [oid, ownParserOf(Number(oid))]));
    OWN_PARSERS.set(engine, parsers);
  }
  return parsers;
}
