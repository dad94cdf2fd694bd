import type { Scene } from '../scene.ts';
import { order } from '../shop.ts';
import type { Workflow } from '../worker/protocol.ts';

/** One failure, written once for every broker. TESTING.md lists it under its number. */
export interface Row {
  readonly number: number;
  readonly fault: string;
  readonly workflow: Workflow;
  run(scene: Scene): Promise<void>;
}

/** The id of the provider's first charge. */
export const chargeId = `ch_${order.id}_1`;

export const recordedOnce = { orders: [{ total: order.total }] };
export const chargedOnce = { charges: [chargeId] };
export const paidOnce = { ...chargedOnce, payments: [chargeId] };
