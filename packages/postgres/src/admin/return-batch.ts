import { randomUUID } from 'node:crypto';
import {
  type KeptBecause,
  type KeptMessage,
  messageOf,
  type PublishResult,
  type Returning,
  type ReturnRequest,
} from '@quittance/core';
import type { LedgerDb } from '../database/ledger-db.ts';
import { fromStored } from '../database/stored-message.ts';
import { settleRows, type TakenRow, takeRows } from './return-rows.ts';

/** With `passing`, the broker would do the same to the messages that follow. */
type Failure = Omit<KeptMessage, 'custodyId'> & { readonly passing?: true };

/** Claims, publishes and settles some rows. One that is in neither list had been claimed by somebody else. */
export async function returnBatch(
  db: LedgerDb,
  ids: readonly string[],
  request: ReturnRequest,
  actionId: string,
): Promise<{ returned: string[]; failures: Map<string, Failure> }> {
  const claim = { ...request, token: randomUUID(), actionId };
  const rows = await takeRows(db, ids, claim);
  const failures = new Map<string, Failure>();
  const messages = new Map<string, Returning>();
  for (const row of rows) {
    await read(db, row).then(
      (message) => messages.set(row.id, message),
      (error) => failures.set(row.id, { because: 'unreadable', reason: messageOf(error) }),
    );
  }

  const noAnswer = (reason: string): PublishResult => ({ status: 'unknown', reason });
  const sent = [...messages.values()];
  const results = await request.publish(sent).catch((error) => sent.map(() => noAnswer(messageOf(error))));
  for (const [index, id] of [...messages.keys()].entries()) {
    const result = results[index] ?? noAnswer('The publisher gave no result.');
    if (result.status === 'confirmed') continue;
    const because = result.status === 'refused' ? 'refused' : 'unconfirmed';
    const passing = result.status === 'unknown' || !result.permanent;
    failures.set(id, { because, reason: result.reason, ...(passing && { passing }) });
  }

  const withOutcome = (...outcomes: Array<KeptBecause | undefined>): TakenRow[] =>
    rows.filter(({ id }) => outcomes.includes(failures.get(id)?.because));
  const outcomes = {
    confirmed: withOutcome(undefined),
    unsent: withOutcome('refused', 'unreadable'),
    unknown: withOutcome('unconfirmed'),
  };
  return { returned: await settleRows(db, outcomes, claim), failures };
}

async function read(db: LedgerDb, row: TakenRow): Promise<Returning> {
  return { id: `return-${row.id}-${row.stamp}`, delivery: await fromStored(db.bodies, row) };
}
