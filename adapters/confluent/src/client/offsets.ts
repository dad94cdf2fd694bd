import type { ListOffsetsResult, OffsetSpec, TopicPartitionOffset } from '@confluentinc/kafka-javascript';
import confluent from '@confluentinc/kafka-javascript';
import { nameOf, type Position, type TopicPartition } from '@quittance/kafka';
import { CALL_DEADLINE_MS as timeout } from '../config/roles.ts';
import type { Connection } from './connection.ts';
import { type Consumer, failureOf } from './library.ts';

type Partitions = readonly TopicPartition[];

/** Leaves out the partitions for which the reply has no offset. */
function positionsOf(reply: readonly TopicPartitionOffset[]): Position[] {
  return reply.flatMap((each) => {
    if (each instanceof Error) throw failureOf(each);
    const { topic, partition, offset, error } = each;
    if (error) throw failureOf(error, nameOf(each));
    return offset >= 0 ? { topic, partition, offset: BigInt(offset) } : [];
  });
}

function byName(positions: readonly Position[]): Map<string, bigint> {
  return new Map(positions.map((position) => [nameOf(position), position.offset]));
}

/** Reads the offsets of a consumer's group, and of the log as a read-committed reader sees it. */
export class Offsets {
  readonly #connection: Connection<Consumer>;

  constructor(connection: Connection<Consumer>) {
    this.#connection = connection;
  }

  /** Leaves out the partitions that have no commit. */
  async committed(partitions: Partitions): Promise<Position[]> {
    if (partitions.length === 0) return [];
    const { client } = this.#connection;
    return positionsOf(await this.#connection.call((done) => client.committed([...partitions], timeout, done)));
  }

  ends(partitions: Partitions): Promise<Position[]> {
    return this.#list(partitions, confluent.OffsetSpec.LATEST);
  }

  /** For those of `partitions` that have no commit, the first record of that time or later, or else the end. */
  async startsAt(partitions: Partitions, time: Date): Promise<Map<string, bigint>> {
    const committed = byName(await this.committed(partitions));
    const fresh = partitions.filter((partition) => !committed.has(nameOf(partition)));
    // The ends come first, so that a record written between the two requests is not skipped.
    const ends = await this.ends(fresh);
    return byName([...ends, ...(await this.#list(fresh, new confluent.OffsetSpec(time.getTime())))]);
  }

  /** The offsets that no commit covers. Transaction markers and compacted records count too. */
  async backlog(partitions: Partitions, startFrom: 'earliest' | 'latest' | Date): Promise<number> {
    const committed = byName(await this.committed(partitions));
    if (startFrom === 'latest' && committed.size === 0) return 0;
    const chosen = startFrom instanceof Date ? await this.startsAt(partitions, startFrom) : undefined;
    const starts = byName(await this.#list(partitions, confluent.OffsetSpec.EARLIEST));
    let sum = 0n;
    for (const [name, end] of byName(await this.ends(partitions))) {
      const start = starts.get(name) ?? 0n;
      const next = committed.get(name) ?? chosen?.get(name) ?? start;
      // From an offset outside the log, all of it is read.
      sum += end - (next >= start && next <= end ? next : start);
    }
    return Number(sum);
  }

  async #list(partitions: Partitions, offset: OffsetSpec): Promise<Position[]> {
    if (partitions.length === 0) return [];
    const wanted = partitions.map(({ topic, partition }) => ({ topic, partition, offset }));
    const options = { timeout, isolationLevel: confluent.IsolationLevel.READ_COMMITTED };
    return positionsOf(
      await this.#connection.call<ListOffsetsResult[]>((done) =>
        this.#connection.admin.listOffsets(wanted, options, done),
      ),
    );
  }
}
