import type { PGlite, QueryOptions, Results } from '@electric-sql/pglite';
import type { Row } from '../database/database.ts';
import { SESSION_CHANGED, sqlState } from '../database/failures.ts';

type Library = Pick<typeof import('@electric-sql/pglite'), 'parse' | 'protocol'>;

type Replies = Awaited<ReturnType<PGlite['execProtocolStream']>>;

interface Prepared {
  readonly name: string;
  readonly types: readonly number[];
  /** The description of its rows, if it returns any. Postgres refuses to run a statement for which that has changed. */
  readonly description: Replies;
}

/** The ledger's own statements, each parsed once. PGlite's `query` plans afresh, which costs more than running them. */
export class PreparedStatements {
  static readonly #byEngine = new WeakMap<PGlite, PreparedStatements>();
  readonly #engine: PGlite;
  readonly #library: Library;
  readonly #byText = new Map<string, Prepared>();
  #named = 0;

  private constructor(engine: PGlite, library: Library) {
    this.#engine = engine;
    this.#library = library;
  }

  static async of(engine: PGlite): Promise<PreparedStatements> {
    const statements =
      PreparedStatements.#byEngine.get(engine) ?? new PreparedStatements(engine, await import('@electric-sql/pglite'));
    PreparedStatements.#byEngine.set(engine, statements);
    return statements;
  }

  async run(text: string, values: readonly unknown[], options: QueryOptions): Promise<Results<Row> | undefined> {
    const { parse, protocol } = this.#library;
    const { serializers, parsers } = this.#engine;
    const { name, types, description } = this.#byText.get(text) ?? (await this.#prepare(text));
    const serialized = types.map((type, index) => {
      const value = values[index] ?? null;
      return value === null ? null : (serializers[type] ?? String)(value);
    });
    try {
      const replies = await this.#send(
        protocol.serialize.bind({ statement: name, values: serialized }),

        protocol.serialize.execute({}),
      );
      return parse.parseResults([...description, ...replies], parsers, options)[0] as Results<Row> | undefined;
    } catch (error) {
      // Someone ran DEALLOCATE. The caller's next try prepares them again.
      if (sqlState(error) === SESSION_CHANGED) this.#byText.clear();
      throw error;
    }
  }

  async #prepare(text: string): Promise<Prepared> {
    const { parse, protocol } = this.#library;
    const name = `quittance_${++this.#named}`;
    const replies = await this.#send(
      protocol.serialize.parse({ name, text }),
      protocol.serialize.describe({ type: 'S', name }),
    );
    const description = replies.filter((reply) => reply.name === 'rowDescription');
    const prepared = { name, types: parse.parseDescribeStatementResults(replies), description };
    this.#byText.set(text, prepared);
    return prepared;
  }

  #send(...messages: Uint8Array[]): Promise<Replies> {
    const roundTrip = Buffer.concat([...messages, this.#library.protocol.serialize.sync()]);
    // The COMMIT that follows goes through `exec`, which writes to the disk.
    return this.#engine.execProtocolStream(roundTrip, { syncToFs: false });
  }
}
