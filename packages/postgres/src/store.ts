import type { LedgerStore } from '@quittance/core';
import { intend } from './calls/intend.ts';
import { learn } from './calls/learn.ts';
import { claim, extend, giveBack, remove } from './custody/claims.ts';
import { handOver } from './custody/hand-over.ts';
import type { Books } from './database/books.ts';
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
export function storeOn(books: Books): LedgerStore {
  return {
    async open(options: { readonly migrate: boolean }): Promise<{ readonly durability: string }> {
      const durability = await describeDurability(books);
      await (options.migrate ? migrate(books) : requireCurrentSchema(books));
      return { durability };
    },
    register: (contracts, scopes) => register(books, contracts, scopes),
    admit: (admissions) => admit(books, admissions),
    reserve: (seen, bid, { alone }) => reserve(books, seen, bid, alone),
    exhaust: (seen, reason) => exhaust(books, seen, reason),
    renew: (renewals) => renew(books, renewals),
    begin: (options) => new HandlerTransaction(books, options),
    release: (reservation, ending, checkpoint) => release(books, reservation, ending, checkpoint),
    recordConflict: (operationId, fingerprint, arrival) => recordConflict(books, operationId, fingerprint, arrival),
    recordSettlements: (records) => recordSettlements(books, records),
    claimOutput: (tx, output) => claimOutput(books, tx, output),
    calls: {
      intend: (reservation, intent) => intend(books, reservation, intent),
      learn: (reservation, finding) => learn(books, reservation, finding),
    },
    outbox: outboxStore(books),
    retention: retentionStore(books),
    operating: operatingStore(books),
    custody: {
      store: (handovers) => handOver(books, handovers),
      claim: (request) => claim(books, request),
      extend: (claims, leaseMs) => extend(books, claims, leaseMs),
      giveBack: (held, terms) => giveBack(books, held, terms),
      remove: (rows) => remove(books, rows),
    },
  };
}
