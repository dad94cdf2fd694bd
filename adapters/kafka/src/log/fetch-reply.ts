import type { FetchReply, TopicPartition } from '../wire/connection.ts';
import { failureOfCode } from '../wire/failure.ts';
import { Cursor } from './cursor.ts';

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

/** A stretch of one partition's log, as the broker stores it. The last batch may be cut short. */
export interface LogSlice extends TopicPartition {
  readonly errorCode: number;
  readonly aborted: readonly AbortedTransaction[];
  readonly batches: Buffer;
}

/** The version of Fetch that added each field. */
const SINCE = { logStart: 5, session: 7, preferredReplica: 11 };

/** Splits the reply to a Fetch by partition. It decodes no record. */
export function readFetchReply({ version, bytes }: FetchReply): LogSlice[] {
  const cursor = new Cursor(bytes).skip(4 /* throttle time */);
  if (version >= SINCE.session) {
    const errorCode = cursor.int16();
    if (errorCode !== 0) throw failureOfCode(errorCode, 'fetch');
    cursor.skip(4 /* session */);
  }
  const topics = cursor.list(cursor.int32(), () => {
    const topic = cursor.bytes(cursor.int16()).toString();
    return cursor.list(cursor.int32(), () => readSlice(cursor, topic, version));
  });
  return topics.flat();
}

function readSlice(cursor: Cursor, topic: string, version: number): LogSlice {
  const partition = cursor.int32();
  const errorCode = cursor.int16();
  cursor.skip(16 /* high watermark, last stable offset */);
  if (version >= SINCE.logStart) cursor.skip(8);
  const aborted = cursor.list(cursor.int32(), () => ({ producerId: cursor.int64(), firstOffset: cursor.int64() }));
  if (version >= SINCE.preferredReplica) cursor.skip(4);
  return { topic, partition, errorCode, aborted, batches: cursor.bytes(Math.max(0, cursor.int32())) };
}
