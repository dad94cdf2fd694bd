import type { Request } from '../wire/channel.ts';
import type { Cluster, Route } from '../wire/cluster.ts';
import type { BrokerAddress } from '../wire/connection.ts';
import { typeOf } from '../wire/failure.ts';

export const COORDINATOR_POLL_MS = 200;
const MOVING = new Set(['NOT_COORDINATOR_FOR_GROUP', 'GROUP_COORDINATOR_NOT_AVAILABLE', 'GROUP_LOAD_IN_PROGRESS']);

/** Whether the cluster answered that the group is between coordinators, as it is on a cluster's first use. */
export function isCoordinatorMoving(error: unknown): boolean {
  return MOVING.has(typeOf(error) ?? '');
}

/** The broker in charge of one group, looked up again whenever it may have changed. */
export class Coordinator {
  readonly groupId: string;
  readonly #cluster: Cluster;
  #address: BrokerAddress | undefined;

  constructor(cluster: Cluster, groupId: string) {
    this.#cluster = cluster;
    this.groupId = groupId;
  }

  async call<Reply>(request: Request<Reply>, route: Omit<Route, 'address'> = {}): Promise<Reply> {
    try {
      const address =
        this.#address ?? (await this.#cluster.callAny((connection) => connection.findCoordinator(this.groupId)));
      this.#address = address;
      return await this.#cluster.call({ address, purpose: 'group', ...route }, request);
    } catch (error) {
      if (typeOf(error) === undefined || isCoordinatorMoving(error)) this.#address = undefined;
      throw error;
    }
  }
}
