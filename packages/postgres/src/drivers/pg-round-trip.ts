import type { PoolClient } from 'pg';
import type { Reply, Statement } from '../database/database.ts';
import { writeToSocket } from './pg-internals.ts';
import { Replies } from './pg-replies.ts';
import { preparedOn, writeRoundTrip } from './pg-wire.ts';

/** What became of a round trip. After an error, `replies` has those of the statements before the one that failed. */
export interface RoundTripResult {
  readonly replies: Reply[];
  readonly error: Error | undefined;
}

/**
 * Sends statements in one write with one Sync, so that they cost one reply, and the server runs none that follows a
 * failure. Throws, with nothing sent, if a value cannot be written.
 */
export function roundTrip(client: PoolClient, statements: readonly Statement[]): Promise<RoundTripResult> {
  const prepared = preparedOn(client);
  const { bytes, names } = writeRoundTrip(statements, prepared);
  const replies = new Replies(statements, client);
  return new Promise((resolve) => {
    writeToSocket(client, bytes, replies, (error) => {
      if (!error) for (const name of names) prepared.add(name);
      resolve({ replies: replies.all, error: error ?? replies.unreadable });
    });
  });
}
