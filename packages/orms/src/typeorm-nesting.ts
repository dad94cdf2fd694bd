import { QuittanceError } from '@quittance/core';

/** What TypeORM sends for a transaction that is within another. */
const CONTROL = /^(SAVEPOINT|RELEASE|ROLLBACK TO) (?:SAVEPOINT )?typeorm_(\d+)$/;
/** A read of its query builder. Raw SQL may write even where it begins with SELECT. */
const READ = /^SELECT (?:DISTINCT |COUNT\(|")/;

/**
 * The transactions of one handler's query runners. Code that was written for a pool takes each runner for a connection of
 * its own. On the one that they share, a rollback undoes the others' work too, and whoever did that work is not told.
 */
export class Nesting {
  /** The runners that have a transaction open, and whether another has written since it began. */
  readonly #open = new Map<object, boolean>();
  #undidOthers = false;

  /** Notes a statement of a runner, and says whether it ends that runner's outermost transaction. */
  note(runner: object, text: string): boolean {
    if (READ.test(text)) return false;
    for (const other of this.#open.keys()) if (other !== runner) this.#open.set(other, true);
    const [, verb, depth] = CONTROL.exec(text) ?? [];
    this.#undidOthers ||= verb === 'ROLLBACK TO' && this.#open.get(runner) === true;
    if (depth !== '1') return false;
    if (verb !== 'SAVEPOINT') return this.#open.delete(runner);
    this.#open.set(runner, false);
    return false;
  }

  /** Throws if the handler may believe something of its writes that a commit would make false. */
  check(): void {
    if (this.#open.size > 0)
      throw refusal('The handler began a TypeORM transaction and did not end it', 'Await its commit or rollback');
    if (this.#undidOthers) {
      throw refusal(
        'A TypeORM transaction rolled back while the handler was sending other statements, and may have undone them',
        "Write only through a transaction's own manager until it has ended",
      );
    }
  }
}

function refusal(problem: string, fix: string): QuittanceError {
  return new QuittanceError('TRANSACTION_CONTROL', `${problem}, so nothing is committed. ${fix}.`);
}
