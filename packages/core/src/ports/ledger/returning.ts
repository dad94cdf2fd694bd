import type { Delivery } from '../broker/delivery.ts';
import type { PublishResult } from '../broker/publisher.ts';
import type { Bulk, BulkResult, Intervention } from './intervention.ts';
import type { Fingerprint, Identity } from './operation.ts';

/** Why a message stays in custody, and does not go back to its broker. */
export type KeptBecause =
  /** One of its operations has an outside effect, or may have. */
  | 'outside-effect'
  /** One of its steps has committed, or may have, or its key was used before. */
  | 'may-repeat'
  | 'running'
  /** An earlier message of its ordering key stays. */
  | 'behind'
  | 'unreadable'
  | 'refused'
  /** The broker may have it. It waits for a person, so that no worker runs it as well. */
  | 'unconfirmed'
  /** The broker was failing, so it was not sent. */
  | 'not-tried';

export interface KeptMessage {
  readonly custodyId: string;
  readonly because: KeptBecause;
  readonly reason?: string | undefined;
}

export interface Returning {
  /** The same on every try for this row, so that a broker which deduplicates can. */
  readonly id: string;
  readonly delivery: Delivery;
}

/** An operation that a stored message asks for, whether or not a worker has brought it there. */
export interface Foreseen {
  readonly identity: Identity;
  /** Set for a former name whose tenant is not known. */
  readonly anyTenant: boolean;
  readonly fingerprint: Fingerprint;
  /** By the handler's `occurredAt`. */
  readonly occurredAt: Date | undefined;
  /** That, or else its envelope's time. */
  readonly ownTime: Date | undefined;
  readonly callsOutside: boolean;
}

export interface ReturnRequest extends Intervention, Bulk {
  readonly consumer: string;
  /** Also returns what would be kept as `may-repeat`. */
  readonly allowRepeats: boolean;
  /** Where the messages go, for the record. */
  readonly to: string;
  /** Rejects if the message cannot be read just now. */
  foresee(delivery: Delivery): Promise<readonly Foreseen[]>;
  /** One result per message, within 30 seconds. No two of them share an ordering key. */
  publish(messages: readonly Returning[]): Promise<PublishResult[]>;
}

/** `matched` counts all of the consumer's custody. */
export interface ReturnResult extends BulkResult {
  readonly kept: readonly KeptMessage[];
}
