import type { HeartbeatReply, OperatingStore } from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { linkConsumer } from '../rules/consumer-names.ts';
import type { Continuity } from '../rules/continuity.ts';
import { arrivals } from './arrivals.ts';
import { progressOf } from './bulk-progress.ts';
import { correcting } from './correct.ts';
import { facts } from './facts.ts';
import { traceOf, unusedImports } from './import.ts';
import { incidentsOf } from './incidents.ts';
import { readMessage } from './message.ts';
import { consumersOf, contractsOf, countCustody, namesOf, unserved } from './open-work.ts';
import { otherShards } from './other-shards.ts';
import { returnCustody } from './return.ts';
import { withEffect } from './search.ts';
import { attention } from './status.ts';
import { surroundingsOf } from './surroundings.ts';
import { rowsOf } from './user-query.ts';
import { leave, report } from './workers.ts';

export function operatingStore(db: LedgerDb, continuity: Continuity): OperatingStore {
  return {
    ...correcting(db),
    async report(worker, forMs, isFirst): Promise<HeartbeatReply> {
      if (isFirst) await continuity.restart();
      await continuity.beat();
      return report(db, worker, forMs);
    },
    consumersOf: (workflows) => consumersOf(db, workflows),
    linkConsumer: async (consumer, source) => void (await db.transact([linkConsumer(db.schema.sql, consumer, source)])),
    namesOf: (consumer) => namesOf(db, consumer),
    contractsOf: (consumer) => contractsOf(db, consumer),
    unserved: (consumers) => unserved(db, consumers),
    unusedImports: () => unusedImports(db),
    traceOf: ({ workflow, key, tenant = '' }) => traceOf(db, { workflow, key, tenant }),
    rowsOf: (query) => rowsOf(db, query),
    countCustody: (consumers) => countCustody(db, consumers),
    incidentsOf: (operation) => incidentsOf(db, operation),
    returnCustody: (request) => returnCustody(db, continuity, request),
    leave: (workerId) => leave(db, workerId),
    attention: () => attention(db),
    withEffect: (effectId) => withEffect(db, effectId),
    surroundingsOf: (operation) => surroundingsOf(db, operation),
    progressOf: (token) => progressOf(db, token),
    otherShards: () => otherShards(db),
    facts: () => facts(db),
    arrivals: (spanMs, spans) => arrivals(db, spanMs, spans),
    message: (row) => readMessage(db, row),
  };
}
