import type { WeakLink } from '../weak-link.ts';
import type { Delivery } from './delivery.ts';

/** How the broker decides that a consumer no longer holds a delivery. */
export type LeaseKind =
  /** Each delivery expires unless it is extended. */
  | {
      readonly kind: 'message';
      /** The shortest and the longest single lease. */
      readonly minMs: number;
      readonly maxMs: number;
      /** How long after receipt extensions and delayed releases can reach, where there is such a limit. */
      readonly totalMs?: number | undefined;
    }
  /** Deliveries are held while the connection, or the membership of a group, lasts. `extend` is never called. */
  | { readonly kind: 'connection' | 'membership' };

/** The bounds of every claim about a source. It is stored with each ack, and the core reads its abilities from it. */
export interface ScopeLabel {
  /** A name for people, such as the product's. The core never branches on it. */
  readonly broker: string;
  readonly mode: string;
  /** The names of the broker and the queue in telemetry: `messaging.system` and `messaging.destination.name`. */
  readonly system?: string | undefined;
  readonly queue?: string | undefined;
  /** Where the broker has such a thing: `messaging.consumer.group.name` and `messaging.destination.subscription.name`. */
  readonly group?: string | undefined;
  readonly subscription?: string | undefined;
  readonly region?: string | undefined;
  /** The client library and its version. */
  readonly client: string;
  readonly lease: LeaseKind;
  /**
   * Set where a sender pushes each message and waits for its answer. One that is not done this long after its receipt
   * goes into custody, while its handler goes on. One that comes during a pause is released.
   */
  readonly settleWithinMs?: number | undefined;
  /** The most that a successful ack proves. */
  readonly ackProves: 'confirmed' | 'accepted' | 'sent';
  /** What can still bring a message back after its ack, as a phrase: "a seek or a snapshot". */
  readonly redeliveredBy: string;
  /** For how long the broker can deliver a message again. Absent if unknown or unbounded. */
  readonly redeliveryHorizonMs?: number | undefined;
  /** Whether deliveries that share an ordering key arrive in the order they were sent. */
  readonly ordered: boolean;
  /** The longest delay a release can ask for; 0 where a release is always immediate. */
  readonly maxReleaseDelayMs: number;
  /** Whether `reject` moves a message to a dead-letter queue of the broker's own. */
  readonly canReject: boolean;
  /** The delivery after which the broker gives up on a message. Absent if unknown or unbounded. */
  readonly deliveryLimit?: number | undefined;
  /** The most that one `receive` returns. Where it is set, the core opens several at once to fill its room. */
  readonly maxReceive?: number | undefined;
  /** The most bytes that one `receive` returns. Without it, the core leaves room for 1 MiB in each message that it asks for. */
  readonly maxReceiveBytes?: number | undefined;
}

/** The broker's settings as read just now. A field that could not be read is absent and named in `unknown`. */
export interface BrokerFacts {
  readonly retentionMs?: number | undefined;
  readonly deliveryLimit?: number | undefined;
  /** `null` where the broker is known to have none. */
  readonly deadLetterTarget?: string | null | undefined;
  /** Messages not yet acknowledged, in flight or not, as the broker estimates them. */
  readonly backlog?: number | undefined;
  /** Further settings under the broker's own names. Never a credential. */
  readonly settings: Readonly<Record<string, string | number | boolean>>;
  /** Dangers that only this kind of broker has. The core judges the fields above itself. */
  readonly weakLinks?: readonly WeakLink[] | undefined;
  /** What could not be read, each with the reason. */
  readonly unknown: readonly string[];
}

/** A scope label as it is stored: the source's, with what the ledger can say of its own commits. */
export type StoredScope = ScopeLabel & { readonly ledger: string };

/** Whether the broker would give up on a message after one more delivery, or none. */
export function isNearLimit({ deliveryLimit }: ScopeLabel, { receiveCount = 0 }: Delivery): boolean {
  return deliveryLimit !== undefined && receiveCount + 1 >= deliveryLimit;
}
