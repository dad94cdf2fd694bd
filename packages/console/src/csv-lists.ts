import type {
  ActionRecord,
  CustodyEntry,
  Failures,
  Incident,
  OperationRef,
  OperationSummary,
  OutboxEntry,
} from '@quittance/core';
import type { Columns } from './csv.ts';

const OPERATION: Columns<{ readonly operation?: OperationRef | undefined }> = {
  workflow: ({ operation }) => operation?.workflow,
  key: ({ operation }) => operation?.key,
  tenant: ({ operation }) => operation?.tenant,
};

type Cell = ReturnType<Columns<unknown>[string]>;

/** Columns that are an item's fields, under their own names. */
function fields<const Name extends string>(...names: Name[]): Columns<{ readonly [Field in Name]?: Cell }> {
  return Object.fromEntries(
    names.map((name) => [name, (item: { readonly [Field in Name]?: Cell }): Cell => item[name]]),
  );
}

/** The columns of each list, for the command and the console alike. */
export const CSV_COLUMNS: {
  readonly operations: Columns<OperationSummary>;
  readonly custody: Columns<CustodyEntry>;
  readonly failures: Columns<Failures['groups'][number]>;
  readonly outbox: Columns<OutboxEntry>;
  readonly incidents: Columns<Incident>;
  readonly actions: Columns<ActionRecord>;
} = {
  operations: fields('workflow', 'key', 'tenant', 'state', 'compensated', 'attempts', 'since', 'reason'),
  custody: {
    ...fields('custodyId'),
    ...OPERATION,
    ...fields(
      'consumer',
      'messageId',
      'owner',
      'cause',
      'attention',
      'storedAt',
      'failedAt',
      'dueAt',
      'bytes',
      'reason',
    ),
  },
  failures: fields('id', 'workflow', 'consumer', 'cause', 'count', 'atLeast', 'firstAt', 'lastAt', 'reason'),
  outbox: {
    ...fields('id', 'destination', 'state'),
    ...OPERATION,
    ...fields('ageMs', 'deliverAt', 'sends', 'behind', 'reason'),
  },
  incidents: { ...fields('id', 'cause', 'since', 'until'), ...OPERATION, ...fields('reason') },
  actions: { ...fields('id', 'at', 'action', 'by', 'done', 'reason'), terms: ({ terms }) => JSON.stringify(terms) },
};
