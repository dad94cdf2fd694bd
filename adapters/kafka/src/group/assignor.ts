import type { GroupMember, TopicPartition } from '../wire/connection.ts';

/** Assigns the partitions round-robin, each to a member that reads its topic: members differ during a deploy. */
export function assign(
  members: readonly GroupMember[],
  partitions: readonly TopicPartition[],
): Map<string, TopicPartition[]> {
  const plan = new Map(members.map(({ memberId }): [string, TopicPartition[]] => [memberId, []]));
  const rotation = members.toSorted((a, b) => a.memberId.localeCompare(b.memberId));
  const inOrder = partitions.toSorted((a, b) => a.topic.localeCompare(b.topic) || a.partition - b.partition);
  for (const { topic, partition } of inOrder) {
    const next = rotation.find(({ topics }) => topics.includes(topic));
    if (!next) continue;
    plan.get(next.memberId)?.push({ topic, partition });
    rotation.push(...rotation.splice(rotation.indexOf(next), 1));
  }
  return plan;
}
