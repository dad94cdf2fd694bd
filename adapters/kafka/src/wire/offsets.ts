import { groupBy } from '@quittance/core';
import type { Cluster, Route } from './cluster.ts';
import { nameOf, type OffsetQuery, type PartitionLayout, type Position, type TopicPartition } from './connection.ts';
import { KafkaFailure } from './failure.ts';

/** Where the group stands in a partition. `start` is the first offset that it holds, and `end` the one after its last. */
export interface Place {
  readonly start: bigint;
  readonly end: bigint;
  readonly resumeAt: bigint;
}

export interface Committed extends TopicPartition {
  readonly committed: bigint | undefined;
}

export function byPartition(positions: readonly Position[]): Map<string, bigint> {
  return new Map(positions.map((position) => [nameOf(position), position.offset]));
}

/** Pairs each of one leader's partitions with its place. One that has no commit begins at `since`, if that is given. */
export async function readPlaces<Partition extends Committed>(
  cluster: Cluster,
  route: Route,
  partitions: readonly Partition[],
  since: Date | undefined,
): Promise<[Partition, Place][]> {
  const read = async (query: OffsetQuery, some: readonly Partition[]): Promise<Map<string, bigint>> =>
    byPartition(some.length > 0 ? await cluster.call(route, (connection) => connection.listOffsets(query, some)) : []);
  const dated = since ? partitions.filter(({ committed }) => committed === undefined) : [];
  // Before the search by time, or a record that came between the two would be skipped.
  const stableEnds = await read('stable-end', dated);
  const firstsSince = since && (await read(since, dated));
  const [starts, ends] = [await read('start', partitions), await read('end', partitions)];

  return partitions.map((partition) => {
    const name = nameOf(partition);
    const [start, end] = [starts.get(name), ends.get(name)];
    if (start === undefined || end === undefined) throw new KafkaFailure('OFFSET_NOT_AVAILABLE', name);
    const wanted = partition.committed ?? firstsSince?.get(name) ?? stableEnds.get(name) ?? start;
    // A commit outside the log proves nothing about the records that are there, so all of them are read.
    return [partition, { start, end, resumeAt: wanted >= start && wanted <= end ? wanted : start }];
  });
}

/** Asks every leader about its own partitions, on a connection that no fetch holds up. */
export async function fromLeaders<Partition extends PartitionLayout, Item>(
  layout: readonly Partition[],
  ask: (route: Route, partitions: readonly Partition[]) => Promise<readonly Item[]>,
): Promise<Item[]> {
  const byLeader = [...groupBy(layout, ({ leader }) => leader)];
  const replies = await Promise.all(byLeader.map(([address, own]) => ask({ address, purpose: 'lookup' }, own)));
  return replies.flat();
}

/** What no commit covers. It counts offsets, so transaction markers and compacted records count too. */
export async function countUncommitted(
  cluster: Cluster,
  layout: readonly (PartitionLayout & Committed)[],
  since: Date | undefined,
): Promise<number> {
  const places = await fromLeaders(layout, (route, own) => readPlaces(cluster, route, own, since));
  return places.reduce((sum, [, { end, resumeAt }]) => sum + Number(end - resumeAt), 0);
}
