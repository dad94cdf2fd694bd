import { setTimeout as sleep } from 'node:timers/promises';
import type { GroupOffsets } from '../consume/start.ts';
import type { Request } from '../wire/channel.ts';
import type { Cluster } from '../wire/cluster.ts';
import type { PartitionLayout } from '../wire/connection.ts';
import { fromLeaders } from '../wire/offsets.ts';
import { COORDINATOR_POLL_MS, type Coordinator, isCoordinatorMoving } from './coordinator.ts';

const MOST_TRIES = 50;

/** A group's offsets in the partitions of `layout`, for a client that has not joined it. */
export function offsetsOf(
  cluster: Cluster,
  coordinator: Coordinator,
  layout: readonly PartitionLayout[],
): GroupOffsets {
  const { groupId } = coordinator;

  async function call<Reply>(request: Request<Reply>): Promise<Reply> {
    for (let tries = 1; ; tries++) {
      try {
        return await coordinator.call(request);
      } catch (error) {
        if (!isCoordinatorMoving(error) || tries === MOST_TRIES) throw error;
        await sleep(COORDINATOR_POLL_MS);
      }
    }
  }

  return {
    committed: (partitions) => call((connection) => connection.committed(groupId, partitions)),
    ends: () =>
      fromLeaders(layout, (route, own) =>
        cluster.call(route, (connection) => connection.listOffsets('stable-end', own)),
      ),
    commit: (positions) =>
      call((connection) => connection.commit({ groupId, memberId: '', groupGenerationId: -1 }, positions)),
  };
}
