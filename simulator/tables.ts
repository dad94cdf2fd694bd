import { nameOf, type OperationName } from './releases.ts';
import type { CallRow, CustodyRow, EffectRow, OperationRow, OutboxRow, RowChange } from './rows.ts';

export interface Operation extends OperationRow {
  /** Every name that it has had. The same object stands for it through moves, and tells it from one that reuses its id. */
  readonly names: Set<string>;
  /** Whether the ledger had recorded a loss of commits when its fence was last raised. */
  readonly reservedAfterLoss: boolean;
}

export function isOpen({ state }: OperationRow): boolean {
  return state === 'received' || state === 'reserved';
}

/** What is committed at one moment, as the database has announced it. */
export class Tables {
  effects: EffectRow[] = [];
  operations: Map<number, Operation> = new Map();
  calls: Map<string, CallRow> = new Map();
  custody: Map<number, CustodyRow> = new Map();
  /** In the order of their commits. A pruned entry stays, as `gone`. */
  outbox: Map<string, OutboxRow> = new Map();
  hasLoss = false;

  apply({ table, gone, row }: RowChange): void {
    if (table === 'effects') this.effects.push(row);
    else if (table === 'losses') this.hasLoss = true;
    else if (table === 'outbox') this.outbox.set(row.id, gone ? { ...row, state: 'gone' } : row);
    else if (table === 'custody') put(this.custody, row.id, gone ? undefined : row);
    else if (table === 'calls') put(this.calls, `${row.operation_id}/${row.fence}`, gone ? undefined : row);
    else if (table === 'operations') put(this.operations, row.id, gone ? undefined : this.#updated(row));
  }

  copy(): Tables {
    return Object.assign(new Tables(), {
      effects: [...this.effects],
      operations: new Map(this.operations),
      calls: new Map(this.calls),
      custody: new Map(this.custody),
      outbox: new Map(this.outbox),
      hasLoss: this.hasLoss,
    });
  }

  operationNamed(name: string | OperationName): Operation | undefined {
    const wanted = typeof name === 'string' ? name : nameOf(name);
    return [...this.operations.values()].find((operation) => nameOf(operation) === wanted);
  }

  callsOf({ id }: OperationRow): CallRow[] {
    return [...this.calls.values()].filter((call) => call.operation_id === id);
  }

  rowsOf(messageId: string | null): CustodyRow[] {
    return [...this.custody.values()].filter((row) => row.message_id === messageId);
  }

  /** The operation at which a stored message stopped, and those that it finished before. */
  operationsOf({ operation_id, earlier_steps }: CustodyRow): Operation[] {
    return [operation_id ?? 0, ...(earlier_steps ?? [])].flatMap((id) => this.operations.get(id) ?? []);
  }

  #updated(row: OperationRow): Operation {
    const before = this.operations.get(row.id);
    const names = (before?.names ?? new Set()).add(nameOf(row));
    return { ...row, names, reservedAfterLoss: before?.fence === row.fence ? before.reservedAfterLoss : this.hasLoss };
  }
}

function put<Key, Value>(map: Map<Key, Value>, key: Key, value: Value | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}
