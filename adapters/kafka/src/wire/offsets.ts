import type { Cluster } from './cluster.ts';
import { type BrokerAddress, nameOf, type Position, type TopicPartition } from './connection.ts';
import { KafkaFailure } from './failure.ts';

/** What a partition holds: `start` is its first offset, and `end` the one after its last. */
export interface OffsetRange {
  readonly start: bigint;
  readonly end: bigint;
}

export function byPartition(positions: readonly Position[]): Map<string, bigint> {
  return new Map(positions.map((position) => [nameOf(position), position.offset]));
}

/** Pairs each of one leader's partitions with its offset range. */
export async function readOffsetRanges<Partition extends TopicPartition>(
  cluster: Cluster,
  leader: BrokerAddress | undefined,
  partitions: readonly Partition[],
): Promise<[Partition, OffsetRange][]> {
  const read = async (edge: 'start' | 'end'): Promise<Map<string, bigint>> =>
    byPartition(await cluster.call({ address: leader }, (connection) => connection.listOffsets(edge, partitions)));
  const [starts, ends] = await Promise.all([read('start'), read('end')]);
  return partitions.map((partition) => {
    const [start, end] = [starts.get(nameOf(partition)), ends.get(nameOf(partition))];
    if (start === undefined || end === undefined) throw new KafkaFailure('OFFSET_NOT_AVAILABLE', nameOf(partition));
    return [partition, { start, end }];
  });
}

/** A commit outside the log proves nothing about the records that are there, so all of them are read. */
export function resumeAt(committed: bigint | undefined, { start, end }: OffsetRange): bigint {
  return committed !== undefined && committed >= start && committed <= end ? committed : start;
}
