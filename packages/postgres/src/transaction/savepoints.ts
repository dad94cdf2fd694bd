import { QuittanceError } from '@quittance/core';
import type { Reply, Statement } from '../database/database.ts';
import { controlOf, namesSavepoint } from './control.ts';

const SAVEPOINT = 'savepoint quittance_handler';

/** Turns a handler's BEGIN, COMMIT and ROLLBACK into a savepoint, so that none of them ends our transaction. */
export class Savepoints {
  #depth = 0;
  #refusal: QuittanceError | undefined;

  /** Sends a handler's statement, or what stands in for it. Calls must not overlap. */
  async run(statement: Statement, send: (statement: Statement) => Promise<Reply>): Promise<Reply> {
    const control = controlOf(statement.text);
    if (control.kind === 'none') return send(statement);
    if (control.kind === 'refused') throw this.#refuse(`The handler sent ${control.what}`);
    if (control.kind === 'begin') {
      const reply = await send({ text: SAVEPOINT });
      this.#depth += 1;
      return reply;
    }
    if (this.#depth === 0) throw this.#refuse(`The handler sent ${control.kind.toUpperCase()} with no BEGIN before it`);
    if (control.kind === 'rollback') await send({ text: `rollback to ${SAVEPOINT}` });
    const reply = await send({ text: `release ${SAVEPOINT}` });
    this.#depth -= 1;
    return reply;
  }

  /** Among the statements of many messages, one's savepoint could undo another's writes. */
  refuseControl(statements: readonly Statement[]): void {
    for (const text of new Set(statements.map((statement) => statement.text))) {
      if (controlOf(text).kind === 'none' && !namesSavepoint(text)) continue;
      throw new QuittanceError(
        'TRANSACTION_CONTROL',
        'writes returned a statement that controls the transaction, which other messages share. Use run instead.',
      );
    }
  }

  /** Throws if the handler may believe something of its writes that a commit would make false. */
  checkBalanced(): void {
    if (this.#refusal) throw this.#refusal;
    if (this.#depth > 0) throw this.#refuse('The handler sent BEGIN with no COMMIT or ROLLBACK after it');
  }

  #refuse(what: string): QuittanceError {
    const refusal = new QuittanceError(
      'TRANSACTION_CONTROL',
      `${what}, so nothing is committed. \`tx\` is already a transaction: return to commit it, throw to roll it ` +
        'back, and choose its isolation with SET TRANSACTION as the first statement.',
    );
    this.#refusal ??= refusal;
    return refusal;
  }
}
