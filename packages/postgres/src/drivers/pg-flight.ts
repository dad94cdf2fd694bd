import pg, { type Connection, type CustomTypesConfig, type PoolClient, type Query } from 'pg';
import type { Reply, Row, Statement } from '../database/database.ts';
import { preparedOn, writeFlight } from './pg-wire.ts';

const OID = { bool: 16, int4: 23, json: 114, float8: 701 };
const PARSERS = new Map<number, (text: string) => unknown>([
  [OID.bool, (text: string): boolean => text === 't'],
  [OID.int4, Number],
  [OID.json, JSON.parse],
  [OID.float8, Number],
]);

/** An application may replace pg's global parsers, so our own statements bring theirs. */
const OWN_TYPES = { getTypeParser: (oid: number) => PARSERS.get(oid) ?? String } as CustomTypesConfig;

/** pg exports this class, but its types know only the finished result. */
interface Reader extends Reply {
  addFields(fields: unknown): void;
  parseRow(fields: unknown): Row;
  addCommandComplete(message: unknown): void;
}
const { Result } = pg as unknown as { Result: new (rowMode: string | undefined, types: object) => Reader };

/** What became of a flight. After an error, `replies` has those of the statements before the one that failed. */
export interface Landing {
  readonly replies: Reply[];
  readonly error: Error | undefined;
}

/**
 * Sends statements in one write with one Sync, so that they cost one reply, and the server runs none that follows a
 * failure. Throws, with nothing sent, if a value cannot be written.
 */
export function fly(client: PoolClient, statements: readonly Statement[]): Promise<Landing> {
  const prepared = preparedOn(client);
  const { bytes, names } = writeFlight(statements, prepared);
  const replies: Reply[] = [];
  let reader: Reader | undefined;
  let unreadable: Error | undefined;
  const read = (): Reader => {
    reader ??= new Result(undefined, statements[replies.length]?.forUser ? client : OWN_TYPES);
    return reader;
  };
  const next = (message: { text: string }): void => {
    const { rowless } = statements[replies.length] ?? {};
    if (!rowless) read().addCommandComplete(message);
    replies.push({
      command: reader?.command ?? message.text,
      rows: reader?.rows ?? [],
      rowCount: reader?.rowCount ?? 0,
    });
    reader = undefined;
  };

  return new Promise((resolve) => {
    // A pipelined client takes only a Query of its own copy of pg.
    const { Query: OwnQuery } = client.constructor as unknown as { Query: new (text: string) => Query };
    const handlers = {
      submit: (connection: Connection): void => void connection.stream.write(bytes),
      handleRowDescription: ({ fields }: { fields: unknown }): void => read().addFields(fields),
      handleDataRow({ fields }: { fields: unknown }): void {
        try {
          reader?.rows.push(reader.parseRow(fields));
        } catch (error) {
          unreadable ??= error as Error;
        }
      },
      handleCommandComplete: next,
      handleEmptyQuery: (): void => next({ text: '' }),
      callback(error: Error | null): void {
        if (!error) for (const name of names) prepared.add(name);
        resolve({ replies, error: error ?? unreadable });
      },
    };
    client.query(Object.assign(new OwnQuery(''), handlers));
  });
}
