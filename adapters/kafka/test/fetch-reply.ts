import crc32c from 'crc-32/crc32c.js';

function int32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

/** One record, with no key and the value "v". */
function batchAt(offset) {
  const bytes = Buffer.concat([Buffer.alloc(61), Buffer.from('0e00000001027600', 'hex')]);
  bytes.writeBigInt64BE(offset, 0);
  bytes.writeInt32BE(bytes.length - 12, 8);
  bytes.writeInt8(2 /* format */, 16);
  bytes.writeInt32BE(1 /* count */, 57);
  bytes.writeInt32BE(crc32c.buf(bytes.subarray(21)), 17);
  return bytes;
}

function topicOf({ topic, partition, offset, end }) {
  const log = Buffer.concat(Array.from({ length: end - Number(offset) }, (_, n) => batchAt(offset + BigInt(n))));
  const name = Buffer.concat([int32(topic.length).subarray(2), Buffer.from(topic)]);
  const noErrorOrAborts = Buffer.alloc(34);
  return Buffer.concat([name, int32(1), int32(partition), noErrorOrAborts, int32(log.length), log]);
}

/** The reply to a Fetch of version 11, with a record at every offset from each partition's `offset` up to its `end`. */
export function fetchReply(partitions) {
  return {
    version: 11,
    bytes: Buffer.concat([Buffer.alloc(10), int32(partitions.length), ...partitions.map(topicOf)]),
  };
}
