import type { Header } from '@quittance/core';
import crc32c from 'crc-32/crc32c.js';
import { decompress } from './codecs.ts';
import { Cursor } from './cursor.ts';
import type { LogSlice } from './fetch-reply.ts';

export interface LogRecord {
  readonly offset: bigint;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly body: Buffer | null;
  readonly headers: readonly Header[];
  readonly bytes: number;
}

export interface Batch {
  /** None where the batch is a transaction's marker, was aborted, or was emptied by compaction. */
  readonly records: readonly LogRecord[];
  /** Where to read on. Offsets have gaps, so the records cannot tell. */
  readonly next: bigint;
}

const FORMAT = 2;
/** A batch's base offset and its length. */
const PREFIX_BYTES = 12;
const FLAG = { codec: 0x07, appendTime: 0x08, transactional: 0x10, marker: 0x20 };
const NO_BYTES = Buffer.alloc(0);

/** The committed records from `from` on. A batch is decompressed only when it is asked for. */
export function* readBatches(
  slice: Pick<LogSlice, 'aborted' | 'batches'>,
  from: bigint,
  maxBatchBytes: number,
): Generator<Batch> {
  const toAbort = slice.aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();

  for (const { base, next, flags, batch } of wholeBatches(slice.batches)) {
    const [createdAt, appendedAt, producerId] = [Number(batch.int64()), Number(batch.int64()), batch.int64()];
    const count = batch.skip(6 /* producer epoch, sequence */).int32();

    for (let last = toAbort.at(-1); last && last.firstOffset < next; last = toAbort.at(-1)) {
      aborting.add(last.producerId);
      toAbort.pop();
    }
    if (flags & FLAG.marker && count > 0 && isAbortMarker(readRecord(batch, base, 0))) aborting.delete(producerId);
    if (next <= from) continue;
    if (count === 0 || flags & FLAG.marker || (flags & FLAG.transactional && aborting.has(producerId))) {
      yield { records: [], next };
      continue;
    }

    const content = new Cursor(decompress(flags & FLAG.codec, batch.bytes(batch.remaining), maxBatchBytes));
    const records = content
      .list(count, () => readRecord(content, base, createdAt))
      .filter(({ offset }) => offset >= from);
    yield {
      records: flags & FLAG.appendTime ? records.map((record) => ({ ...record, timestamp: appendedAt })) : records,
      next,
    };
  }
}

interface CheckedBatch {
  readonly base: bigint;
  readonly next: bigint;
  readonly flags: number;
  /** At its first timestamp. */
  readonly batch: Cursor;
}

/** Throws at a damaged batch, before anything in it is believed: a wrong flag alone would hide its records. */
function* wholeBatches(bytes: Buffer): Generator<CheckedBatch> {
  for (let rest = bytes; rest.length > 0; ) {
    const end = rest.length < PREFIX_BYTES ? Number.POSITIVE_INFINITY : PREFIX_BYTES + rest.readUInt32BE(8);
    if (end > rest.length) {
      // A broker may cut the last batch short, but sends the first one whole or not at all.
      if (rest === bytes) throw new Error('it is longer than what the broker sent');
      return;
    }
    const batch = new Cursor(rest.subarray(0, end));
    const base = batch.int64();
    const format = batch.skip(8 /* length, leader epoch */).byte();
    if (format !== FORMAT)
      throw new Error(`its format (${format}) ${format < FORMAT ? 'predates Kafka 0.11' : 'is unknown'}`);
    if (batch.int32() !== crc32c.buf(rest.subarray(end - batch.remaining, end))) {
      throw new Error('its CRC-32C checksum does not match, so it was damaged on the broker or on the way');
    }
    const flags = batch.int16();
    const next = base + BigInt(batch.int32()) + 1n;
    rest = rest.subarray(end);
    // The checksum leaves out the base offset.
    if (rest.length >= PREFIX_BYTES && rest.readBigInt64BE() < next) {
      throw new Error('its offsets overlap those of the next batch, so one of them is damaged');
    }
    yield { base, next, flags, batch };
  }
}

function isAbortMarker({ key }: LogRecord): boolean {
  return key?.readInt16BE(2) === 0;
}

function readRecord(batch: Cursor, baseOffset: bigint, baseTimestamp: number): LogRecord {
  const bytes = batch.varint();
  const record = new Cursor(batch.bytes(bytes)).skip(1 /* attributes */);
  return {
    bytes,
    timestamp: baseTimestamp + record.varint(),
    offset: baseOffset + BigInt(record.varint()),
    key: record.nullableBytes(),
    body: record.nullableBytes(),
    headers: record.list(
      record.varint(),
      (): Header => [String(record.nullableBytes() ?? ''), record.nullableBytes() ?? NO_BYTES],
    ),
  };
}
