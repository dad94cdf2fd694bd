import type { InFlight } from '../../delivery/in-flight.ts';
import { isGapWaived, type Operation } from '../../delivery/operation.ts';
import type { ShardClient } from '../../ledger/shard-client.ts';
import type { CustodyTerms } from '../../ports/ledger/custody.ts';
import type { BoundOperation } from '../../ports/ledger/operation.ts';
import { handoverTerms } from '../../reserve/custody-terms.ts';
import { canRunAtBroker } from '../../reserve/where-to-wait.ts';
import { type Outcome, RELEASE_NOW } from '../../settle/outcome.ts';
import { termsIfMissed } from '../binding.ts';
import type { Feed } from '../feed.ts';
import { announceCalls, silentCaller } from './announcements.ts';
import { type Destination, destinationOf } from './destination.ts';
import type { ShardedParts } from './parts.ts';
import { awayTerms, FOLLOWER_TERMS, misplacedTerms, shardDownTerms, wrongShardTerms } from './terms.ts';

/** The shard that a message belongs on for now. Without an outcome, it goes through its handlers there. */
export interface Route {
  readonly shard: ShardClient;
  readonly outcome?: Outcome | undefined;
}

interface Routing extends ShardedParts {
  readonly inFlight: InFlight;
  /** The shard whose custody it came from, or for a delivery from the broker, the home shard. */
  readonly from: ShardClient;
}

type Bindings = ReadonlyMap<ShardClient, readonly BoundOperation[]>;

/**
 * Chooses a delivery's shard. The first row that matches applies, and no shard that is away is waited for.
 *
 * | The message                                             | Goes to                                          |
 * |---------------------------------------------------------|--------------------------------------------------|
 * | has an earlier one of its key in another's custody      | that custody, behind it                          |
 * | has waited for a shard that is still away               | nowhere, since it may have made a call there     |
 * | is bound to an operation that this code would not reach | that operation's shard, for other code           |
 * | has no tenant that can be read, or no shard             | where it is bound, or else stays: a dead letter  |
 * | is for a shard that is away                             | custody elsewhere, until that shard is back      |
 * | has a tenant that is placed on another shard            | custody, for a person                            |
 * | may have made a call on another shard that is away      | custody, until that shard is back                |
 * | may have run on another shard under a former name       | its own shard, as a retention gap                |
 * | is none of these                                        | its own shard, once its calls are announced      |
 */
export async function routeOf(routing: Routing, feed: Feed): Promise<Route> {
  const { inFlight, from, shards } = routing;
  const parts = routing.partsOn(from);
  // One that keeps coming back is stored unread, since reading it may be the cause.
  const isRead = canRunAtBroker(feed.subscription.scope, inFlight.delivery, 0);
  const destination = isRead ? await destinationOf(inFlight, parts, shards) : undefined;
  const own = destination?.shard;
  const [ahead, { bindings, silent }] = await Promise.all([shardWithKey(routing, own), bindingsOf(routing, own)]);
  const [bound] = bindings.keys();
  const keeper = inFlight.row ? from : (bound ?? [own, ...shards.all].find((shard) => shard?.away === false) ?? from);
  const on = (shard: ShardClient, outcome?: Outcome): Route => {
    inFlight.bind(bindings.get(shard) ?? []);
    return { shard, outcome };
  };

  if (ahead) return on(ahead, isRead && !destination ? RELEASE_NOW : handOver(FOLLOWER_TERMS));
  const awaited = silent.find(({ name }) => name === inFlight.row?.waitsFor);
  if (awaited) return on(keeper, handOver(awayTerms(inFlight, awaited.name)));
  if (!destination) return on(keeper, isRead ? RELEASE_NOW : undefined);
  // Whatever stops it is found again when it comes from custody.
  if (parts.config.ackAfter === 'handoff' && !inFlight.row) return on(keeper);
  const unserved = unservedRoute(routing, destination, bindings);
  if (unserved) return on(unserved.shard, unserved.outcome);
  if (!destination.shard) return on(keeper, destination.stopped);

  const { shard, operations } = destination;
  const refusal = await termsIfUnplaced(routing, shard, operations);
  if (refusal) return on(keeper, handOver(refusal));
  const caller = await silentCaller(inFlight, shards, silent, operations);
  if (caller) return on(keeper, handOver(awayTerms(inFlight, caller.name)));
  const gap = await termsIfRenamed(routing, shard, operations);
  if (gap) return on(gap.cause === 'shard-down' ? keeper : shard, handOver(gap));
  const untold = await announceCalls(inFlight, shards, shard, operations);
  return untold ? on(keeper, handOver(awayTerms(inFlight, untold.name))) : on(shard);
}

function handOver(terms: CustodyTerms): Outcome {
  return { kind: 'hand-over', terms };
}

/** Its own shard keeps the order by itself, and custody hands out only the first row of a key. */
async function shardWithKey(
  { inFlight, shards }: Routing,
  own: ShardClient | undefined,
): Promise<ShardClient | undefined> {
  const { row, delivery: message, arrival } = inFlight;
  if (row || message.orderingKey === undefined) return undefined;
  const others = shards.all.filter((shard) => shard !== own);
  const held = await Promise.all(
    others.map((shard) => shard.ask(() => shard.keys.add({ consumer: arrival.consumer, message }))),
  );
  return others.find((_, index) => held[index]);
}

/** Of the shards that have some, and which could not say. A deploy may have changed the tenant that the message is read as. */
async function bindingsOf(
  { inFlight, from, shards, hasBindings }: Routing,
  own: ShardClient | undefined,
): Promise<{ bindings: Bindings; silent: ShardClient[] }> {
  const { row, delivery: message, arrival, isFirst } = inFlight;
  const boundOn = async (shard: ShardClient): Promise<readonly BoundOperation[] | undefined> => {
    if (row && shard === from) return row.bound;
    // A row's count of deliveries is from before it was stored.
    if ((isFirst && !row) || (own && !hasBindings)) return [];
    return shard.ask(() => shard.ledger.bindings.add({ consumer: arrival.consumer, message }));
  };
  const found = await Promise.all(shards.all.map(async (shard) => ({ shard, bound: await boundOn(shard) })));
  return {
    bindings: new Map(found.flatMap(({ shard, bound }) => (bound?.length ? [[shard, bound] as const] : []))),
    silent: found.filter(({ bound }) => !bound).map(({ shard }) => shard),
  };
}

function unservedRoute({ inFlight, from }: Routing, { readings }: Destination, bindings: Bindings): Route | undefined {
  const terms = readings && bindings.size > 0 && termsIfMissed(inFlight, [...bindings.values()].flat(), readings);
  if (!terms) return undefined;
  const [shard = from] =
    [...bindings].find(([, bound]) => bound.some((each) => each.operationId === terms.operationId)) ?? [];
  // A row that left would lose what it is bound to here.
  const mustStay = inFlight.row && shard !== from && bindings.has(from);
  return mustStay
    ? { shard: from, outcome: handOver(wrongShardTerms(terms.reason)) }
    : { shard, outcome: handOver(terms) };
}

async function termsIfUnplaced(
  { inFlight, shards }: Routing,
  shard: ShardClient,
  operations: readonly Operation[],
): Promise<CustodyTerms | undefined> {
  for (const { identity } of operations) {
    const placement = await shards.placementOf(identity.tenant, shard);
    if (placement.kind === 'elsewhere') return misplacedTerms(identity.tenant, shard.name, placement);
    if (placement.kind === 'undecided' && !shard.away) {
      return shardDownTerms(
        inFlight,
        'Its tenant is new here, and too few shards answer to tell that it has no other place.',
      );
    }
  }
  return shard.away ? awayTerms(inFlight, shard.name) : undefined;
}

/** Its own shard looks for former names by itself. Under another tenant, the operation may be on another shard. */
async function termsIfRenamed(
  { inFlight, shards }: Routing,
  own: ShardClient,
  operations: readonly Operation[],
): Promise<CustodyTerms | undefined> {
  for (const operation of operations) {
    const { identity, fingerprint } = operation;
    const formerNames = operation.formerNames.filter(({ tenant }) => tenant !== 'same');
    if (formerNames.length === 0) continue;
    const renamed = { identity, fingerprint, formerNames, waivesGap: isGapWaived(operation) };
    const isTenantless = formerNames.every(({ tenant }) => typeof tenant === 'object' && tenant.fixed === '');
    const others = shards.all.filter((shard) => shard !== own && (!isTenantless || shard === shards.of('')));
    const found = await Promise.all(others.map((shard) => shard.ask(() => shard.formerNames.add(renamed))));
    const gaps = found.filter((each) => each !== undefined && each !== 'none');
    const gap = gaps.find((each) => typeof each === 'object' && each.unfinished) ?? gaps[0];
    if (gap) return handoverTerms(gap, operation, undefined);
    const silent = others.find((_, index) => found[index] === undefined);
    if (silent) return awayTerms(inFlight, silent.name);
  }
  return undefined;
}
