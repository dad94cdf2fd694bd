import type { InFlight } from '../../delivery/in-flight.ts';
import type { CustodyTerms } from '../../ports/ledger/custody.ts';
import type { Placement } from '../../ports/ledger/sharding.ts';
import { storable } from '../../privacy/text.ts';

/** A shard that comes back wakes what waits for it, so these only bound what a missed wake-up costs. */
const FIRST_WAIT_MS = 2_000;
const LONGEST_WAIT_MS = 300_000;

/** For a message that waits until a shard answers. Each wait is as long as all before it. */
export function shardDownTerms(inFlight: InFlight, reason: string): CustodyTerms {
  const dueInMs = Math.min(Math.max(inFlight.waitedMs('shard-down'), FIRST_WAIT_MS), LONGEST_WAIT_MS);
  return { cause: 'shard-down', reason, dueInMs, holdsFollowers: true };
}

export function awayTerms(inFlight: InFlight, shard: string): CustodyTerms {
  return { ...shardDownTerms(inFlight, `It needs the shard ${shard}, which does not answer.`), waitsFor: shard };
}

/** For a message that the deployed `shardOf` cannot take to its tenant's evidence. */
export function wrongShardTerms(reason: string): CustodyTerms {
  return { cause: 'wrong-shard', reason: storable(reason), holdsFollowers: true };
}

export function misplacedTerms(
  tenant: string,
  named: string,
  { shard }: Extract<Placement, { kind: 'elsewhere' }>,
): CustodyTerms {
  const subject = tenant === '' ? 'The work that has no tenant' : `The tenant ${JSON.stringify(tenant)}`;
  const place =
    shard === undefined ? 'is being moved, or is claimed by several shards' : `is placed on the shard ${shard}`;
  return wrongShardTerms(`${subject} ${place}, but ${tenant === '' ? 'home is' : 'shardOf gives'} ${named}.`);
}

/** For a message whose ordering key has an earlier one on another shard. */
export const FOLLOWER_TERMS: CustodyTerms = {
  cause: 'follower',
  reason: 'An earlier message of its ordering key is in custody.',
  dueInMs: 0,
  holdsFollowers: true,
};

/** For a row that goes to the custody of its own shard. */
export function passedOnTerms(from: string): CustodyTerms {
  return { cause: 'handoff', reason: `It has waited on the shard ${from}.`, dueInMs: 0, holdsFollowers: true };
}
