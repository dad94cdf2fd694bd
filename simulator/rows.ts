/** The columns that are announced when a row of a table commits. */
export const WATCHED = {
  effects: ['id', 'fact', 'name', 'type', 'message_id', 'amount', 'fence', 'ending'],
  operations: [
    'id',
    'workflow',
    'key',
    'tenant',
    'state',
    'fence',
    'attempts',
    'fingerprint_version',
    'via',
    'message_id',
  ],
  calls: ['operation_id', 'fence', 'provider_key', 'result', 'effect_id', 'pending_id'],
  custody: ['id', 'consumer', 'message_id', 'operation_id', 'earlier_steps', 'cause', 'due_at', 'holds_followers'],
  outbox: ['id', 'state', 'ordering_hash'],
  transitions: ['operation_id', 'custody_id', 'kind', 'reason'],
  losses: [],
} as const;

/** A handler's own row. `name` is that of the operation which wrote it. */
export interface EffectRow {
  readonly fact: string;
  readonly name: string;
  readonly type: string;
  readonly message_id: string;
  readonly amount: number;
  readonly fence: number;
  /** Set where it skips the rest of its list, and on the row of an `onFailure`, whose fact is that it has failed. */
  readonly ending: 'rest' | 'handled' | 'unhandled' | null;
}

export interface OperationRow {
  readonly id: number;
  readonly workflow: string;
  readonly key: string;
  readonly tenant: string;
  readonly state: string;
  readonly fence: number;
  readonly attempts: number;
  readonly fingerprint_version: number;
  /** Of the delivery that created it. */
  readonly via: string;
  readonly message_id: string | null;
}

export interface CallRow {
  readonly operation_id: number;
  readonly fence: number;
  readonly provider_key: string;
  readonly result: string | null;
  readonly effect_id: string | null;
  readonly pending_id: string | null;
}

export interface CustodyRow {
  readonly id: number;
  readonly consumer: string;
  readonly message_id: string;
  readonly operation_id: number | null;
  readonly earlier_steps: readonly number[] | null;
  readonly cause: string;
  readonly due_at: string | null;
  readonly holds_followers: boolean;
}

export interface OutboxRow {
  readonly id: string;
  readonly state: string;
  readonly ordering_hash: string | null;
}

/** Only those that a person made are announced. */
export interface TransitionRow {
  readonly operation_id: number | null;
  readonly custody_id: number | null;
  readonly kind: string;
  readonly reason: string | null;
}

interface Rows {
  effects: EffectRow;
  operations: OperationRow;
  calls: CallRow;
  custody: CustodyRow;
  outbox: OutboxRow;
  transitions: TransitionRow;
  losses: object;
}

/** A committed change to a watched table. */
export type RowChange = {
  [Table in keyof Rows]: { readonly table: Table; readonly gone: boolean; readonly row: Rows[Table] };
}[keyof Rows];

/** What the database announces, in the order of its commits. */
export type Announcement = RowChange | { readonly table?: undefined; readonly event: 'backed-up' | 'restored' };

export function describe(announcement: Announcement): string {
  if (!announcement.table) return `THE LEDGER IS ${announcement.event.toUpperCase()}`;
  const { table, gone, row } = announcement;
  const shown = Object.entries(row).flatMap(([column, value]) => {
    if (column === 'due_at') return value === null ? 'for a person' : 'due';
    const dull = value === null || value === '' || ['ordering_hash', 'provider_key'].includes(column);
    return dull ? [] : `${column}=${value}`;
  });
  return `   ${gone ? 'deleted from' : 'committed to'} ${table}: ${shown.join(' ')}`;
}
