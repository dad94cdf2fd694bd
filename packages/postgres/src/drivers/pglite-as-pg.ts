import type { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import type { Reply, Statement } from '../database/database.ts';
import { Replies } from './pg-replies.ts';
import { writeRoundTrip } from './pg-wire.ts';

const NONE_PREPARED: ReadonlySet<string> = new Set();

/**
 * Runs a user's statement with pg's ways of writing values and reading rows, so that a test sees what production will.
 */
export async function runAsPg(engine: PGlite, statement: Statement): Promise<Reply> {
  const replies = new Replies([statement], pg.types);
  for (const message of await engine.execProtocolStream(writeRoundTrip([statement], NONE_PREPARED).bytes)) {
    const { name, fields, text = '' }: { name: string; fields?: unknown[]; text?: string } = message;
    if (name === 'rowDescription') replies.describe(fields?.map((field) => ({ ...Object(field), format: 'text' })));
    if (name === 'dataRow') replies.addRow(fields);
    if (name === 'commandComplete' || name === 'emptyQuery') replies.complete(text);
  }
  if (replies.unreadable) throw replies.unreadable;
  return replies.all[0] as Reply;
}
