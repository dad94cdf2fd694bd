/** Scripts depend on these numbers, so they never change their meaning. */
export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  notFound: 3,
  unfinished: 4,
  needsAttention: 5,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export const EXIT_HELP = `
Exit codes:
  0  done; for run, stopped cleanly
  1  failed; the last line of standard error says why
  2  the command line is wrong
  3  the ledger has nothing by that name that the command can act on
  4  work is left over: run stopped with some, send, move, import, erase or return left some, redrive or discard left one of several ids, or dev ran out of time
  5  status found something that has waited too long, or doctor found a weak link`;

/** Ends a command with one line on standard error and an exit code of its own. */
export class CommandError extends Error {
  override name = 'CommandError';
  readonly exitCode: ExitCode;

  constructor(exitCode: ExitCode, message: string) {
    super(message);
    this.exitCode = exitCode;
  }
}
