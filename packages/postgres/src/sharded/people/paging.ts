import { checkCount, invalidOption, type Page } from '@quittance/core';
import type { Shard } from '../options.ts';
import type { Fanout } from './fanout.ts';

/** The last id that has been listed of each shard, by its name. A cursor spells it as `eu=17,us=4`. */
type Positions = ReadonlyMap<string, string>;

/** One item of a shard's list. */
export interface Listed<Item> {
  readonly item: Item;
  /** What that shard takes as `after`. */
  readonly position: string;
  /** Of the shards' next items, the one with the lowest comes first. */
  readonly rank: number;
}

export interface ShardedList<Item> {
  readonly call: string;
  readonly shards: readonly Shard[];
  read(shard: Shard, page: Page): Promise<Array<Listed<Item>>>;
  /** Where the item with this id is, for a caller that gives an id and no cursor. */
  locate(id: string): Promise<{ shard: Shard; id: string }> | { shard: Shard; id: string };
}

type Merged<Item> = Listed<Item> & { readonly shard: string; readonly positions: Positions };

const REPLAYED = 1_000;

/** One page of the shards' lists as one. Each keeps its own order, so that no item is skipped or listed twice. */
export async function pageOf<Item>(
  fan: Fanout,
  list: ShardedList<Item>,
  { after, limit = 100 }: Page,
): Promise<Array<Item & { readonly cursor: string }>> {
  checkCount(`${list.call}: limit`, limit);
  const start =
    after === undefined ? new Map() : (positionsIn(fan, list.call, after) ?? (await replay(fan, list, after)));
  return (await merge(fan, list, start, limit)).map(({ item, positions }) => ({
    ...item,
    cursor: [...positions].map((pair) => pair.join('=')).join(),
  }));
}

function positionsIn({ shards }: Fanout, call: string, after: string): Positions | undefined {
  if (!String(after).includes('=')) return undefined;
  const pairs = after
    .trim()
    .split(',')
    .map((pair) => pair.split('=') as [string, string]);
  if (pairs.every((pair) => pair.length === 2 && shards.named(pair[0]))) return new Map(pairs);
  throw invalidOption(`${call}: after must be a cursor from an earlier list of these shards.`);
}

async function merge<Item>(
  fan: Fanout,
  list: ShardedList<Item>,
  start: Positions,
  limit: number,
): Promise<Array<Merged<Item>>> {
  const queues = await fan.read(list.shards, async (_, shard) => ({
    shard: shard.name,
    rest: (await list.read(shard, { after: start.get(shard.name), limit })).reverse(),
  }));
  const rankOf = ({ rest }: (typeof queues)[number]): number => rest.at(-1)?.rank ?? Number.POSITIVE_INFINITY;
  const merged: Array<Merged<Item>> = [];
  let positions = start;
  while (merged.length < limit && queues.some(({ rest }) => rest.length > 0)) {
    const { shard, rest } = queues.reduce((best, each) => (rankOf(each) < rankOf(best) ? each : best));
    const next = rest.pop() as Listed<Item>;
    positions = new Map(positions).set(shard, next.position);
    merged.push({ ...next, shard, positions });
  }
  return merged;
}

/**
 * An id says nothing of the other shards, so their positions are found by listing again from the start. If its item has
 * gone, they go back to that of the item before it on its shard: some may then be listed twice, and none is skipped.
 */
async function replay<Item>(fan: Fanout, list: ShardedList<Item>, after: string): Promise<Positions> {
  const { shard, id } = await list.locate(after);
  const [following] = await fan.on(shard, () => list.read(shard, { after: id, limit: 1 }));
  let reached: Positions = new Map();
  for (let start: Positions | undefined = reached; start; ) {
    const page: Array<Merged<Item>> = await merge(fan, list, start, REPLAYED);
    start = page[REPLAYED - 1]?.positions;
    for (const { position, positions } of page.filter((each) => each.shard === shard.name)) {
      if (position === id) return positions;
      if (position === following?.position) return new Map(reached).set(shard.name, id);
      reached = positions;
    }
  }
  return new Map(reached).set(shard.name, id);
}
