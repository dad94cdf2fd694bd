import type { KeptBecause, KeptMessage, ReturnRequest, ReturnResult } from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import type { Continuity } from '../rules/continuity.ts';
import { makesFollowersWait } from '../rules/custody-order.ts';
import { keptBecause } from '../rules/returnable.ts';
import { recorded } from './actions.ts';
import { checkIntervention } from './intervention.ts';
import { requireKnown } from './names.ts';
import { returnBatch } from './return-batch.ts';
import { keptOnReading } from './return-copies.ts';

const PAGE = 2_000;
const BATCH = { rows: 100, bytes: 8 * 1024 * 1024 };

interface Candidate {
  readonly id: string;
  readonly key: string | null;
  readonly bytes: number;
  readonly holds_followers: boolean;
  readonly because: KeptBecause | null;
  readonly reason?: string | undefined;
}

/** Gives a consumer's custody back to its broker. A row is deleted only once the broker has confirmed its copy. */
export async function returnCustody(
  db: LedgerDb,
  continuity: Continuity,
  request: ReturnRequest,
): Promise<ReturnResult> {
  const { consumer, to, allowRepeats, by, reason, dryRun, onProgress } = request;
  checkIntervention('return', request);
  await requireCurrentSchema(db);
  await continuity.notice();
  const candidates = await read(db, await survey(db, request), request);
  const matched = candidates.length;
  if (matched === 0) await requireKnown(db, 'consumer', consumer);

  const kept: KeptMessage[] = [];
  const heldKeys = new Set<string | null>();
  const keep = ({ id, key, holds_followers }: Candidate, { because, reason }: Omit<KeptMessage, 'custodyId'>): void => {
    kept.push({ custodyId: id, because, reason });
    if (key !== null && holds_followers) heldKeys.add(key);
  };
  const mayGo = (row: Candidate, otherwise?: KeptBecause): boolean => {
    const because = row.because ?? (heldKeys.has(row.key) ? 'behind' : otherwise);
    if (because) keep(row, { because, reason: row.reason });
    return !because;
  };
  const going = candidates.filter((row) => mayGo(row));
  if (dryRun || going.length === 0) return { matched, done: 0, kept };

  // Whatever holds a key so far comes after the rows of that key that go.
  heldKeys.clear();
  const terms = { consumer, to, ...(allowRepeats && { allowRepeats }) };
  const done = await recorded(db, { action: 'return', terms, by, reason }, async (actionId) => {
    let count = 0;
    let brokerFails = false;
    for (const batch of batchesOf(going)) {
      const rows = batch.filter((row) => mayGo(row, brokerFails ? 'not-tried' : undefined));
      if (rows.length === 0) continue;
      const { returned, failures } = await returnBatch(
        db,
        rows.map(({ id }) => id),
        request,
        actionId,
      );
      for (const row of rows) if (!returned.includes(row.id)) keep(row, failures.get(row.id) ?? { because: 'running' });
      brokerFails = [...failures.values()].some((failure) => 'passing' in failure);
      count += returned.length;
      onProgress?.({ matched, done: count });
    }
    return count;
  });
  return { matched, done, kept };
}

async function survey(db: LedgerDb, { consumer, allowRepeats }: ReturnRequest): Promise<Candidate[]> {
  const s = db.schema.sql;
  const found: Candidate[] = [];
  for (let after: string | undefined = '0'; after !== undefined; ) {
    const page: Query<Candidate> = {
      text: `
        select c.id::text as id, encode(c.ordering_hash, 'base64') as key, coalesce(octet_length(c.body), 0) as bytes,
               ${makesFollowersWait('c')} as holds_followers, ${keptBecause(s, allowRepeats)} as because
        from ${s}.custody c where c.consumer = $1 and c.id > $2 order by c.id limit ${PAGE}`,
      values: [consumer, after],
    };
    const [rows] = await db.transact([page], { deadlineMs: SCAN_DEADLINE_MS });
    found.push(...rows);
    after = rows[PAGE - 1]?.id;
  }
  return found;
}

/** Looks into each that could go, or that a person might let go with `allowRepeats`. */
async function read(db: LedgerDb, candidates: readonly Candidate[], request: ReturnRequest): Promise<Candidate[]> {
  const open = candidates.filter(({ because }) => because === null || because === 'may-repeat');
  const kept = new Map<string, Omit<KeptMessage, 'custodyId'>>();
  for (const batch of batchesOf(open.map((row) => ({ ...row, key: null })))) {
    const ids = batch.map(({ id }) => id);
    for (const { custodyId, ...why } of await keptOnReading(db, ids, request)) kept.set(custodyId, why);
  }
  return candidates.map((row) => ({ ...row, ...kept.get(row.id) }));
}

/** A key comes once in a batch. A broker that refused one message and took the next would otherwise reorder them. */
function* batchesOf(rows: readonly Candidate[]): Generator<Candidate[]> {
  let batch: Candidate[] = [];
  let bytes = 0;
  for (const row of rows) {
    if (
      batch.length === BATCH.rows ||
      bytes > BATCH.bytes ||
      batch.some(({ key }) => key !== null && key === row.key)
    ) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(row);
    bytes += row.bytes;
  }
  yield batch;
}
