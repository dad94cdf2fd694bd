import type { Topics } from '../consume/topics.ts';
import type { Cluster } from '../wire/cluster.ts';

/** The topics to read as the cluster is now. It is asked only if there are patterns. */
export async function subscribedTopics(cluster: Cluster, topics: Topics): Promise<string[]> {
  return topics.among(topics.patterns.length > 0 ? await cluster.callAny((connection) => connection.topics()) : []);
}
