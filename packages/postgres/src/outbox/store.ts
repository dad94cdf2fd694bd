import type { OutboxStore } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { add } from './add.ts';
import { claim, due, renew } from './claim.ts';
import { settle } from './settle.ts';

/** The outbox as handlers and relays use it. */
export function outboxStore(db: LedgerDb): OutboxStore {
  return {
    add: (tx, entry) => add(db, tx, entry),
    due: (destinations) => due(db, destinations),
    claim: (held, limits) => claim(db, held, limits),
    renew: (held, leaseMs) => renew(db, held, leaseMs),
    settle: (held, records) => settle(db, held, records),
  };
}
