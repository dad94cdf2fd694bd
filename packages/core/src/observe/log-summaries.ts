import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';

const WINDOW_MS = 10_000;
/** How many lines of one failure are written in full before the rest are counted. */
const IN_FULL = 10;
/** Past this many kinds of failure in a window, they are no longer told apart by their reason. */
const MOST_KINDS = 100;

type Fields = Record<string, unknown>;

interface Kind {
  seen: number;
  repeats: number;
  summarize(repeats: number): void;
}

/** Keeps a flood of one warning or error from burying the log. What it counts instead is written at `debug`. */
export class LogSummaries {
  readonly #runtime: Runtime;
  readonly #kinds = new Map<string, Kind>();
  #cancelWindow: (() => void) | undefined;
  #loggers = 0;
  #closed = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  around(log: Logger): Logger {
    const id = this.#loggers++;
    const counted =
      (level: 'warn' | 'error') =>
      (fields: Fields, message: string): void => {
        const { workflow, cause, destination, reason } = fields;
        const kind = this.#kindOf([id, message, workflow, cause, destination], reason, (repeats) =>
          log[level]({ workflow, cause, destination, reason, repeats }, `repeated: ${message}`),
        );
        const inFull = !kind || ++kind.seen <= IN_FULL;
        if (!inFull) kind.repeats++;
        log[inFull ? level : 'debug'](fields, message);
      };
    return { debug: log.debug, info: log.info, warn: counted('warn'), error: counted('error') };
  }

  /** Writes the summaries that are owed. Every later line is written in full. */
  close(): void {
    this.#closed = true;
    this.#cancelWindow?.();
    this.#summarize();
  }

  #kindOf(names: unknown[], reason: unknown, summarize: Kind['summarize']): Kind | undefined {
    if (this.#closed) return undefined;
    // Reasons that differ only in ids, counts or times are one failure.
    const exact = [...names, String(reason).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '#' : word))].join('\n');
    const key = this.#kinds.size < MOST_KINDS || this.#kinds.has(exact) ? exact : names.join('\n');
    const kind = this.#kinds.get(key) ?? { seen: 0, repeats: 0, summarize };
    this.#kinds.set(key, kind);
    this.#cancelWindow ??= this.#runtime.after(WINDOW_MS, () => this.#endWindow());
    return kind;
  }

  #endWindow(): void {
    this.#summarize();
    this.#cancelWindow = this.#kinds.size > 0 ? this.#runtime.after(WINDOW_MS, () => this.#endWindow()) : undefined;
  }

  /** A failure is written in full again only after a window in which it did not flood. */
  #summarize(): void {
    for (const [key, kind] of this.#kinds) {
      if (kind.repeats > 0) kind.summarize(kind.repeats);
      if (kind.repeats < IN_FULL) this.#kinds.delete(key);
      kind.repeats = 0;
    }
  }
}
