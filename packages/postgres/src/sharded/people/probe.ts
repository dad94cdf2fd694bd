import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '@quittance/core';
import { requireCurrentSchema } from '../../migrations/version.ts';
import { checkShard, type Membership } from '../members.ts';
import type { Shard } from '../options.ts';

/** How long a shard that is silent can hold up an answer. */
const PROBE_MS = 5_000;
const PROBE_EVERY_MS = 2_000;

/** Rejects unless the shard answers in time, and its database has had no other name. */
export async function probe(shard: Shard): Promise<Membership | undefined> {
  try {
    return await checkShard(shard, { deadlineMs: PROBE_MS });
  } catch (error) {
    if (hasCode(error, 'LEDGER_MISCONFIGURED')) await requireCurrentSchema(shard.db);
    throw error;
  }
}

/** A read of a large ledger may take minutes. This rejects within seconds if its shard falls silent meanwhile. */
export async function whileAnswering<Answer>(shard: Shard, read: Promise<Answer>): Promise<Answer> {
  const ended = new AbortController();
  async function watch(): Promise<never> {
    for (;;) {
      await sleep(PROBE_EVERY_MS, undefined, { signal: ended.signal });
      await probe(shard);
    }
  }
  return Promise.race([read, watch()]).finally(() => ended.abort());
}
