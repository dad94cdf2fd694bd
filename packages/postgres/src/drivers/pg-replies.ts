import type { Reply, Statement } from '../database/database.ts';
import { type ReplyListener, ResultReader } from './pg-internals.ts';

const OID = { bool: 16, int4: 23, json: 114, float8: 701, jsonb: 3802 };
const PARSERS = new Map<number, (text: string) => unknown>([
  [OID.bool, (text: string): boolean => text === 't'],
  [OID.int4, Number],
  [OID.json, JSON.parse],
  [OID.jsonb, JSON.parse],
  [OID.float8, Number],
]);

/** An application may replace pg's global parsers, so our own statements bring theirs. Any other type stays text. */
export function ownParserOf(oid: number): (text: string) => unknown {
  return PARSERS.get(oid) ?? String;
}

const OWN_TYPES = { getTypeParser: ownParserOf };

/** Turns the server's messages for a round trip into a reply for each statement, as pg would. */
export class Replies implements ReplyListener {
  readonly all: Reply[] = [];
  /** What a user's type parser threw. It waits for the round trip's end, since the rest must still be read. */
  unreadable: Error | undefined;
  readonly #statements: readonly Statement[];
  readonly #usersTypes: object;
  #reader: ResultReader | undefined;

  constructor(statements: readonly Statement[], usersTypes: object) {
    this.#statements = statements;
    this.#usersTypes = usersTypes;
  }

  describe(fields: unknown): void {
    this.#read().describe(fields);
  }

  addRow(fields: unknown): void {
    try {
      this.#reader?.addRow(fields);
    } catch (error) {
      this.unreadable ??= error as Error;
    }
  }

  complete(tag: string): void {
    const rowless = this.#statements[this.all.length]?.rowless;
    this.all.push(rowless ? { command: tag, rows: [], rowCount: 0, fields: undefined } : this.#read().complete(tag));
    this.#reader = undefined;
  }

  #read(): ResultReader {
    const { rowMode, forUser, types } = this.#statements[this.all.length] ?? {};
    this.#reader ??= new ResultReader(rowMode, types ?? (forUser ? this.#usersTypes : OWN_TYPES));
    return this.#reader;
  }
}
