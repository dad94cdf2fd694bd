import type { LedgerStore } from '@quittance/core';
import { operatingStore } from './admin/store.ts';
import { readData } from './calls/data.ts';
import { recordIntent } from './calls/record-intent.ts';
import { recordResult, restore } from './calls/record-result.ts';
import { applyDraft } from './custody/apply-draft.ts';
import { claim, due } from './custody/claims.ts';
import { giveBack } from './custody/give-back.ts';
import { handOver } from './custody/hand-over.ts';
import { recordHandoverSettlements } from './custody/handover-evidence.ts';
import { extend, noteCrashes, remove } from './custody/held-rows.ts';
import { describeDurability } from './database/durability.ts';
import type { LedgerDb, Query } from './database/ledger-db.ts';
import { migrate } from './migrations/migrate.ts';
import { awaitsFinalize, requireCurrentSchema } from './migrations/version.ts';
import { admit } from './operations/admit.ts';
import { bindings } from './operations/bindings.ts';
import { claimOutput } from './operations/output.ts';
import { recordConflict, recordLateWrite, register, separateKey } from './operations/record.ts';
import { release } from './operations/release.ts';
import { renew } from './operations/renew.ts';
import { exhaust, reserve } from './operations/reserve.ts';
import { recordSettlements } from './operations/settlements.ts';
import { outboxStore } from './outbox/store.ts';
import { retentionStore } from './retention/store.ts';
import { Continuity } from './rules/continuity.ts';
import { HandlerTransaction } from './transaction/handler-transaction.ts';

/** How a sharded ledger reaches the tables of each of its shards. */
export const DB: unique symbol = Symbol.for('quittance.LedgerDb');

export interface PostgresStore extends LedgerStore {
  readonly [DB]: LedgerDb;
}

/** The ledger as a worker uses it. */
export function storeOn(db: LedgerDb): PostgresStore {
  const continuity = new Continuity(db);
  return {
    [DB]: db,
    async open(options): ReturnType<LedgerStore['open']> {
      const durability = await describeDurability(db);
      await (options.migrate ? migrate(db) : requireCurrentSchema(db));
      const asShard: Query<{ shard: string }> = {
        text: `select name as shard from ${db.schema.sql}.shard where jsonb_array_length(members) > 1`,
      };
      const [[member]] = await db.transact([asShard]);
      return { durability, ...member };
    },
    awaitsFinalize: (feature) => awaitsFinalize(db, feature),
    register: (contracts, scopes) => register(db, contracts, scopes),
    admit: (admissions) => admit(db, continuity, admissions),
    bindings: (messages) => bindings(db, messages),
    reserve: (takeovers) => reserve(db, takeovers),
    exhaust: (seen, reason, runsOnFailure) => exhaust(db, seen, reason, runsOnFailure),
    renew: (renewals) => renew(db, renewals),
    begin: (options) => new HandlerTransaction(db, options),
    release: (releases) => release(db, releases),
    recordConflict: (operationId, fingerprint, arrival) => recordConflict(db, operationId, fingerprint, arrival),
    separateKey: (identity, fingerprints, proposed) => separateKey(db, identity, fingerprints, proposed),
    recordLateWrite: (reservation) => recordLateWrite(db, reservation),
    recordSettlements: (records) => recordSettlements(db, records),
    claimOutput: (tx, output) => claimOutput(db, tx, output),
    calls: {
      recordIntent: (reservation, intent) => recordIntent(db, continuity, reservation, intent),
      restore: (operationId, call) => restore(db, operationId, call),
      recordResult: (reservation, finding) => recordResult(db, reservation, finding),
      readData: (data) => readData(db, data),
    },
    outbox: outboxStore(db),
    retention: retentionStore(db),
    operating: operatingStore(db, continuity),
    custody: {
      store: (handovers) => handOver(db, handovers),
      due: (consumers) => due(db, consumers),
      claim: (request) => claim(db, request),
      extend: (claims, leaseMs) => extend(db, claims, leaseMs),
      noteCrashes: (notes) => noteCrashes(db, notes),
      giveBack: (returns) => giveBack(db, returns),
      applyDraft: (reading) => applyDraft(db, reading),
      remove: (rows) => remove(db, rows),
      recordSettlements: (records) => recordHandoverSettlements(db, records),
    },
  };
}
