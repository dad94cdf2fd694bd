import type { LedgerStore } from '@quittance/core';
import { intend } from './calls/intend.ts';
import { learn } from './calls/learn.ts';
import { claim, extend, giveBack, remove } from './custody/claims.ts';
import { handOver } from './custody/hand-over.ts';
import type { Tables } from './database/tables.ts';
import { describeDurability } from './evidence/durability.ts';
import { recordConflict, register } from './evidence/record.ts';
import { recordSettlements } from './evidence/settlements.ts';
import { migrate, requireCurrentSchema } from './migrations/version.ts';
import { operatingStore } from './operating/store.ts';
import { admit } from './operations/admit.ts';
import { claimOutput } from './operations/output.ts';
import { release } from './operations/release.ts';
import { renew } from './operations/renew.ts';
import { exhaust, reserve } from './operations/reserve.ts';
import { outboxStore } from './outbox/store.ts';
import { retentionStore } from './retention/store.ts';
import { HandlerTransaction } from './transaction/handler-transaction.ts';

/** The ledger as a worker uses it. */
export function storeOn(tables: Tables): LedgerStore {
  return {
    async open(options: { readonly migrate: boolean }): Promise<{ readonly durability: string }> {
      const durability = await describeDurability(tables);
      await (options.migrate ? migrate(tables) : requireCurrentSchema(tables));
      return { durability };
    },
    register: (contracts, scopes) => register(tables, contracts, scopes),
    admit: (admissions) => admit(tables, admissions),
    reserve: (seen, bid, { alone }) => reserve(tables, seen, bid, alone),
    exhaust: (seen, reason) => exhaust(tables, seen, reason),
    renew: (renewals) => renew(tables, renewals),
    begin: (options) => new HandlerTransaction(tables, options),
    release: (reservation, ending, checkpoint) => release(tables, reservation, ending, checkpoint),
    recordConflict: (operationId, fingerprint, arrival) => recordConflict(tables, operationId, fingerprint, arrival),
    recordSettlements: (records) => recordSettlements(tables, records),
    claimOutput: (tx, output) => claimOutput(tables, tx, output),
    calls: {
      intend: (reservation, intent) => intend(tables, reservation, intent),
      learn: (reservation, finding) => learn(tables, reservation, finding),
    },
    outbox: outboxStore(tables),
    retention: retentionStore(tables),
    operating: operatingStore(tables),
    custody: {
      store: (handovers) => handOver(tables, handovers),
      claim: (request) => claim(tables, request),
      extend: (claims, leaseMs) => extend(tables, claims, leaseMs),
      giveBack: (held, terms) => giveBack(tables, held, terms),
      remove: (rows) => remove(tables, rows),
    },
  };
}
