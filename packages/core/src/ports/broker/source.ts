import type { Delivery } from './delivery.ts';
import type { OutgoingMessage, Publisher } from './publisher.ts';
import type { BrokerFacts, ScopeLabel } from './scope.ts';

/** Where a consumer's messages come from. An adapter translates; retries, backoff and renewal belong to the core. */
export interface Source {
  /** Names the queue across restarts and deploys, with no credential in it. Custody is kept under this name. */
  readonly name: string;
  /**
   * Those of `known` that this same source could have had under earlier settings, the likeliest first. Unless its consumer
   * is given a name, it then keeps that one, and with it its custody.
   */
  formerNames?(known: readonly string[]): string[];
  /**
   * Resolves once the broker was reached and the queue found. Otherwise rejects with a `QuittanceError` that names the
   * setting at fault. `signal` cancels only the opening. `leaseMs` is the lease each delivery should arrive with, moved
   * into the broker's own range. `bufferBytes` is how much the consumer may hold, for a broker with flow control of its own.
   * `knownAs` is given to a source with `formerNames` that has run before. It is the first name that it had.
   */
  open(
    signal: AbortSignal,
    options: {
      readonly leaseMs: number;
      readonly bufferBytes?: number | undefined;
      readonly knownAs?: string | undefined;
    },
  ): Promise<Subscription>;
  /** Only reads, and needs no open subscription. */
  describe(): Promise<BrokerFacts>;
  /** The way into this source, for `quittance send` and `quittance return`. */
  inlet?(options?: { readonly knownAs?: string | undefined }): Promise<Inlet>;
}

/** A publisher that reaches a source, and the destinations that lead to it. */
export interface Inlet {
  readonly publisher: Publisher;
  readonly destinations: readonly string[];
  /** Whether others may get what is sent there too, as from a topic. */
  readonly shared?: boolean;
  /** The copy of a delivery, with the destination and key that the original had. Without it, a copy goes to the first. */
  asReceived?(copy: OutgoingMessage, original: Delivery): OutgoingMessage;
}

/** An open source. It outlives outages: after a failure, the next call connects again. */
export interface Subscription {
  readonly scope: ScopeLabel;
  /**
   * Up to `capacity` deliveries in the broker's order. Waits for the first, and settles within 30 seconds, with none
   * if need be. When `signal` fires it returns as soon as it can without leaving a leased message unreturned.
   */
  receive(capacity: number, signal: AbortSignal): Promise<Delivery[]>;
  /** Sets each lease to end `durationMs` from now. One result per delivery, within 10 seconds. Safe to repeat. */
  extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]>;
  /** One result per settlement, within 10 seconds. The core repeats those whose result is `unknown`. */
  settle(settlements: readonly Settlement[]): Promise<SettlementResult[]>;
  /**
   * For a source that is read by position. Asks the broker now, and settles within 30 seconds. It is called every few
   * seconds, also while nothing is received, and never twice at once. It rejects when it cannot tell, as in a rebalance.
   */
  lag?(): Promise<SourceLag>;
  /** Acknowledges nothing. What is unsettled returns to the broker, at the latest when its lease ends. Idempotent. */
  close(): Promise<void>;
}

/** How far a subscription is behind, in the part of its source that it holds. */
export interface SourceLag {
  /** Those that no commit covers yet, whether received or not. */
  readonly messages: number;
  /** How many of the source's partitions it holds, and how many there are. Workers' figures add up only if these do. */
  readonly partitions: { readonly held: number; readonly total: number };
}

/** What the broker's answer to an extension proves. */
export type LeaseResult =
  | { readonly status: 'extended' }
  /** `lost`: the broker says that this delivery is no longer ours. `unknown`: there was no verdict. */
  | { readonly status: 'lost' | 'unknown'; readonly reason: string };

/** What is to become of one delivery. */
export type Settlement =
  | { readonly action: 'ack'; readonly delivery: Delivery }
  /** The message is delivered again, no sooner than `delayMs` from now. */
  | { readonly action: 'release'; readonly delivery: Delivery; readonly delayMs: number }
  /** Only where the scope label has `canReject`. */
  | { readonly action: 'reject'; readonly delivery: Delivery; readonly reason: string };

/** What the broker's answer proves. A reason never holds a receipt handle. */
export type AckResult =
  /** `confirmed`: the broker stored it. `accepted`: the call succeeded. `sent`: the protocol has no reply. */
  | { readonly status: 'confirmed' | 'accepted' | 'sent' }
  /** `refused`: repeating it cannot help. `unknown`: there was no verdict, and a repeat may get one. */
  | { readonly status: 'refused' | 'unknown'; readonly reason: string };

/** The broker's answer to a settlement, now or later. */
export type SettlementResult =
  | AckResult
  /**
   * The broker settles by position, and this one waits for earlier deliveries. `result` never rejects, is final, and
   * resolves at the latest when the delivery is lost or the subscription closes.
   */
  | { readonly status: 'deferred'; readonly result: Promise<AckResult> };
