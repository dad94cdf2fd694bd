import type { AckResult } from '../broker/source.ts';

/** One delivery, as the evidence knows it. */
export interface Arrival {
  /** A UUID that the worker gave this delivery. */
  readonly id: string;
  readonly consumer: string;
  readonly via: 'broker' | 'custody';
  readonly messageId: string | undefined;
  readonly receiveCount: number | undefined;
  /** The hash under which its scope label was registered. */
  readonly scope: string;
}

/** What became of one delivery of one operation. */
export interface SettlementRecord {
  readonly operationId: string;
  readonly arrivalId: string;
  /** Only `acked` claims success. `lost` means that the lease ended first and nothing was sent. */
  readonly disposition: 'acked' | 'compensated' | 'handed-over' | 'dead-lettered' | 'released' | 'lost';
  readonly result: AckResult['status'] | undefined;
  readonly reason: string | undefined;
  /** How often the broker's lease was extended, and whether it was lost before the settlement. */
  readonly extensions: number;
  readonly leaseLost: boolean;
  /** @internal Moments as milliseconds from now, so that the ledger can put them on its own clock. */
  readonly times?: DeliveryTimes | undefined;
}

export interface DeliveryTimes {
  readonly leaseStart: number;
  /** Absent where the lease lasts as long as a connection. */
  readonly leaseEnd: number | undefined;
  /** When the settlement was first sent. Absent if none was. */
  readonly attempt: number | undefined;
}

export type DeliverySettlement = Omit<SettlementRecord, 'operationId'>;
