import pg from 'pg';
import type { Reply, Row, Statement } from '../database/database.ts';

const OID = { bool: 16, int4: 23, json: 114, float8: 701 };
const PARSERS = new Map<number, (text: string) => unknown>([
  [OID.bool, (text: string): boolean => text === 't'],
  [OID.int4, Number],
  [OID.json, JSON.parse],
  [OID.float8, Number],
]);

/** An application may replace pg's global parsers, so our own statements bring theirs. */
const OWN_TYPES = { getTypeParser: (oid: number): unknown => PARSERS.get(oid) ?? String };

/** pg exports these, but its types know only the finished result. */
interface Reader extends Reply {
  addFields(fields: unknown): void;
  parseRow(fields: unknown): Row;
  addCommandComplete(message: unknown): void;
}
const { Result } = pg as unknown as { Result: new (rowMode: string | undefined, types: object) => Reader };

/** Turns the server's messages for a round trip into a reply for each statement, as pg would. */
export class Replies {
  readonly all: Reply[] = [];
  /** What a user's type parser threw. It waits for the round trip's end, since the rest must still be read. */
  unreadable: Error | undefined;
  readonly #statements: readonly Statement[];
  readonly #usersTypes: object;
  #reader: Reader | undefined;

  constructor(statements: readonly Statement[], usersTypes: object) {
    this.#statements = statements;
    this.#usersTypes = usersTypes;
  }

  describe(fields: unknown): void {
    this.#read().addFields(fields);
  }

  addRow(fields: unknown): void {
    try {
      this.#reader?.rows.push(this.#reader.parseRow(fields));
    } catch (error) {
      this.unreadable ??= error as Error;
    }
  }

  complete(tag: string): void {
    if (!this.#statements[this.all.length]?.rowless) this.#read().addCommandComplete({ text: tag });
    const { command, rows = [], rowCount, fields } = this.#reader ?? {};
    this.all.push({ command: command ?? tag, rows, rowCount: rowCount ?? 0, fields });
    this.#reader = undefined;
  }

  #read(): Reader {
    const { rowMode, forUser, types } = this.#statements[this.all.length] ?? {};
    this.#reader ??= new Result(rowMode, types ?? (forUser ? this.#usersTypes : OWN_TYPES));
    return this.#reader;
  }
}
