import kafkajs from 'kafkajs';

/** Chooses partitions as the Java producer does: by the murmur2 hash of the key, and round-robin where there is none. */
export function createPartitioner(): (
  topic: string,
  key: Uint8Array | null,
  layout: readonly { partition: number; leader: unknown }[],
) => number {
  const choose = kafkajs.Partitioners.DefaultPartitioner();
  return (topic, key, layout) =>
    choose({
      topic,
      message: { key: key && Buffer.from(key), value: null },
      partitionMetadata: layout.map(({ partition, leader }) => ({
        partitionId: partition,
        leader: leader ? 0 : -1,
        partitionErrorCode: 0,
        replicas: [],
        isr: [],
      })),
    });
}
