import { PermanentError } from '../../errors.ts';
import { asSkip } from '../../handler/skipped.ts';
import { kindOf } from '../../options/check.ts';
import { LazyOutbox } from '../../outbox/lazy-outbox.ts';
import type { EffectReceipt } from '../../ports/ledger/operation.ts';
import type { NewEntry } from '../../ports/ledger/outbox.ts';
import type { Confirmation, QueryResult, Statement, Transaction } from '../../ports/ledger/transaction.ts';
import type { Attempt } from '../attempt.ts';
import { invoke, unlessDeferred } from '../invoke.ts';
import { commitShared, type Part } from './commit-shared.ts';
import type { GroupTransaction } from './group-transaction.ts';

/** The statement that adds an outbox entry, which locks its destination's ordering key until the commit. */
interface EntryStatement extends Statement {
  readonly locks: string;
}

interface Planned extends Part {
  readonly entries: readonly EntryStatement[];
  readonly statements: readonly Statement[];
  readonly confirmation: Confirmation;
}

/** Asks the handler for its statements once, and gives them to the next shared commit. */
export async function runWrites(attempt: Attempt): Promise<EffectReceipt> {
  const { operation, parts } = attempt;
  const entries: EntryStatement[] = [];
  let committed: Promise<EffectReceipt> | undefined;
  const onLate = (): void =>
    void committed?.then(
      () => attempt.reportLateWrite(),
      () => {},
    );
  const outbox = new LazyOutbox((entry) => collecting(entry, entries, onLate), parts, attempt);
  const result = await invoke(attempt, 'writes', [operation.payload], attempt.context({ outbox: outbox.outbox }));
  if (outbox.used) await outbox.finished();

  const skip = asSkip(unlessDeferred('writes', result));
  const statements = skip ? [] : statementsOf(result);
  // An entry that is added from now on would never be written.
  Object.freeze(entries);
  if (!skip && statements.length + entries.length === 0) {
    throw new PermanentError(
      'writes returned no statement, so nothing proves its effect. ' +
        'Return { text, values } or a list of them, or skipped(reason) when there is nothing to do.',
    );
  }
  const skipped = entries.length === 0 ? skip && attempt.reason(skip.reason) : undefined;
  committed = commitShared(
    { attempt, statements, entries, confirmation: attempt.confirmation({ skipped, skipsRest: skip?.rest }, outbox) },
    writeAll,
  );
  const receipt = await committed;
  if (outbox.used) parts.relay?.nudge();
  return receipt;
}

async function writeAll(parts: Planned[], { transaction }: GroupTransaction): Promise<Confirmation[]> {
  // Every worker takes the outbox's locks last and in one order, so they cannot be what a deadlock is over.
  const entries = parts
    .flatMap((part) => part.entries)
    .sort((a, b) => Number(a.locks > b.locks) - Number(a.locks < b.locks));
  await transaction.write([...parts.flatMap(({ statements }) => statements), ...entries]);
  return parts.map(({ confirmation }) => confirmation);
}

/** They are copied, since they wait for their commit while the handler goes on to other messages. */
function statementsOf(result: unknown): Statement[] {
  return (Array.isArray(result) ? result : result === undefined ? [] : [result]).map((statement) => {
    const {
      sql,
      params,
      parameters,
      text = (params ?? parameters) && sql,
      values = params ?? parameters ?? [],
    } = statement ?? {};
    if (typeof text === 'string' && Array.isArray(values)) return { text, values: [...values] };
    throw new PermanentError(
      `writes must return { text, values }, a list of them or skipped(reason), but it gave ${kindOf(statement)} that is none of these. Compile a query first, with toSQL() or compile().`,
    );
  });
}

function collecting(
  { destination, orderingKey }: NewEntry,
  entries: EntryStatement[],
  onLate: () => void,
): Transaction {
  const locks = JSON.stringify([destination, orderingKey]);
  return {
    async query<Row>(first: string | Statement, values?: readonly unknown[]): Promise<QueryResult<Row>> {
      if (Object.isFrozen(entries)) {
        onLate();
        throw new PermanentError('outbox.add was called after writes had returned.');
      }
      entries.push({ ...(typeof first === 'string' ? { text: first, values } : first), locks });
      return { rows: [], rowCount: 0 };
    },
  };
}
