import type { TopicPartition } from '../wire/connection.ts';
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

/** Splits the reply to a Fetch of version 11. It decodes no record. */
export function readFetchReply(reply: Buffer): LogSlice[] {
  const cursor = new Cursor(reply);
  const errorCode = cursor.skip(4 /* throttle time */).int16();
  if (errorCode !== 0) throw failureOfCode(errorCode, 'fetch');
  cursor.skip(4 /* session */);
  const topics = cursor.list(cursor.int32(), () => {
    const topic = cursor.bytes(cursor.int16()).toString();
    return cursor.list(cursor.int32(), () => readSlice(cursor, topic));
  });
  return topics.flat();
}

function readSlice(cursor: Cursor, topic: string): LogSlice {
  const partition = cursor.int32();
  const errorCode = cursor.int16();
  cursor.skip(24 /* high watermark, last stable offset, log start */);
  const aborted = cursor.list(cursor.int32(), () => ({ producerId: cursor.int64(), firstOffset: cursor.int64() }));
  cursor.skip(4 /* preferred replica */);
  return { topic, partition, errorCode, aborted, batches: cursor.bytes(Math.max(0, cursor.int32())) };
}
