import type { OutboxStore } from '@quittance/core';
import type { Tables } from '../database/tables.ts';
import { add } from './add.ts';
import { claim, due, renew } from './claim.ts';
import { settle } from './settle.ts';

/** The outbox as handlers and relays use it. */
export function outboxStore(tables: Tables): OutboxStore {
  return {
    add: (tx, entry) => add(tables, tx, entry),
    due: (destinations) => due(tables, destinations),
    claim: (held, limits) => claim(tables, held, limits),
    renew: (held, leaseMs) => renew(tables, held, leaseMs),
    settle: (held, records) => settle(tables, held, records),
  };
}
