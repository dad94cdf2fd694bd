import type { Connection, PoolClient, Query } from 'pg';
import type { Reply, Statement } from '../database/database.ts';
import { Replies } from './pg-replies.ts';
import { NO_COPY, preparedOn, writeRoundTrip } from './pg-wire.ts';

/** What became of a flight. After an error, `replies` has those of the statements before the one that failed. */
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
    // A pipelined client takes only a Query of its own copy of pg.
    const { Query: OwnQuery } = client.constructor as unknown as { Query: new (text: string) => Query };
    const handlers = {
      submit: (connection: Connection): void => void connection.stream.write(bytes),
      handleRowDescription: ({ fields }: { fields: unknown }): void => replies.describe(fields),
      handleDataRow: ({ fields }: { fields: unknown }): void => replies.addRow(fields),
      handleCommandComplete: ({ text }: { text: string }): void => replies.complete(text),
      handleEmptyQuery: (): void => replies.complete(''),
      // The server has passed over the flight's Sync while it waited for data, and needs another.
      handleCopyInResponse: (connection: Connection): void => void connection.stream.write(NO_COPY),
      callback(error: Error | null): void {
        if (!error) for (const name of names) prepared.add(name);
        resolve({ replies: replies.all, error: error ?? replies.unreadable });
      },
    };
    client.query(Object.assign(new OwnQuery(''), handlers));
  });
}
