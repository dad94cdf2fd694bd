import { derivedUuid } from '../identify/derived-uuid.ts';
import type { OperationSnapshot } from '../ports/ledger/operation.ts';

/** What the ids of an attempt's entries rest on. */
export interface Origin {
  readonly snapshot: Pick<OperationSnapshot, 'operationId' | 'identity' | 'fingerprint'>;
  /** Set for `onFailure`, whose entries are not those that the handler itself would add. */
  readonly failure?: object | undefined;
  readonly operation: {
    readonly occurredAt: Date | undefined;
    readonly inFlight: { readonly row: { readonly storedAt: Date; readonly waivedIn: readonly string[] } | undefined };
  };
}

/**
 * Gives the id of the operation's next entry for a destination: the same again if the ledger loses the operation and it
 * runs once more. A pruned key that runs again is new work, which a consumer must not drop as a repeat. It gets past its
 * trace only with a later time or by a person's word, so both are part of the id.
 */
export function entryIds({ snapshot, failure, operation }: Origin): (destination: string) => string {
  const { tenant, workflow, key } = snapshot.identity;
  const { version, hash } = snapshot.fingerprint;
  const { row } = operation.inFlight;
  const occasion = [
    operation.occurredAt?.getTime() ?? null,
    row?.waivedIn.includes(workflow) ? row.storedAt.getTime() : null,
    ...(failure ? ['onFailure'] : []),
  ];
  const added = new Map<string, number>();
  return (destination): string => {
    const position = added.get(destination) ?? 0;
    added.set(destination, position + 1);
    return derivedUuid(['quittance outbox', tenant, workflow, key, version, hash, ...occasion, destination, position]);
  };
}
