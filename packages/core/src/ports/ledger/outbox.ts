import type { Header, Message } from '../broker/delivery.ts';
import type { OutgoingMessage } from '../broker/publisher.ts';
import type { Transaction } from './transaction.ts';

/** A message to publish. A string or bytes go as they are, and any other body as JSON. */
export interface OutboxMessage {
  readonly body: unknown;
  readonly headers?: Readonly<Record<string, string | Uint8Array>> | readonly Header[] | undefined;
  /** Messages of one destination that share it are published in the order of their commits. */
  readonly orderingKey?: string | undefined;
  /** It is not published before then, by the ledger's clock. Nor are later messages of its ordering key. */
  readonly deliverAt?: Date | undefined;
}

/** Adds messages that are published, at least once, if and only if the transaction commits. */
export interface Outbox {
  /** Resolves to the message's id, which is the same on every repeat of its send. */
  add(destination: string, message: OutboxMessage): Promise<string>;
}

/** What the evidence knows of one outbox entry. */
export interface PublicationEvidence {
  readonly id: string;
  readonly destination: string;
  readonly state: 'pending' | 'published' | 'blocked' | 'discarded';
  readonly sends: number;
  /** Sends that got no verdict. Each may have reached the broker. */
  readonly unknownSends: number;
  readonly brokerId: string | undefined;
  readonly reason: string | undefined;
  /** When it was added or, given `deliverAt`, is due. Once it is published, when that was. */
  readonly at: Date;
}

/** An entry that no broker has confirmed yet. It holds no body, header or ordering key. */
export interface OutboxEntry {
  readonly id: string;
  /** Set on a sharded ledger. Give it as `after` for the next page. */
  readonly cursor?: string | undefined;
  /** Set on a sharded ledger. */
  readonly shard?: string | undefined;
  readonly destination: string;
  /** A `blocked` entry waits for a person. */
  readonly state: 'pending' | 'blocked';
  /** The operation that added it. Absent for an entry that was added outside any handler. */
  readonly operation:
    | { readonly workflow: string; readonly key: string; readonly tenant: string | undefined }
    | undefined;
  /** How long ago it was added, by the ledger's clock. Given `deliverAt`, it counts from then, and is 0 before. */
  readonly ageMs: number;
  /** Set while that time is still to come. */
  readonly deliverAt?: Date | undefined;
  readonly sends: number;
  readonly unknownSends: number;
  /** Why its latest send was not confirmed. */
  readonly reason: string | undefined;
  /** How many entries of its ordering key wait behind it. Counted only if it has failed or awaits its `deliverAt`. */
  readonly behind: number;
}

export interface OutboxFilter {
  readonly destination?: string | undefined;
  readonly state?: OutboxEntry['state'] | undefined;
  /** The id of the last entry of the page before. */
  readonly after?: string | undefined;
  /** Default: 100. */
  readonly limit?: number | undefined;
}

/** What a person decides about a blocked entry. Who and why are kept with it. */
export interface Unblocking {
  readonly action: 'redrive' | 'discard';
  readonly by: string;
  readonly reason: string;
}

/** The outbox as people see and mend it. */
export interface OutboxActions {
  /** The entries that are pending or blocked, oldest first. */
  outbox(filter?: OutboxFilter): Promise<OutboxEntry[]>;
  /**
   * Sends a blocked entry again, or gives it up for good so that its ordering key moves on. One whose `deliverAt` is still
   * to come can likewise be sent now, or given up. Resolves to `false`, and changes nothing, for any other.
   */
  unblock(entry: { readonly id: string }, decision: Unblocking): Promise<boolean>;
}

export interface NewEntry extends OutgoingMessage {
  readonly operationId: string | undefined;
  readonly deliverAt?: Date | undefined;
  /** Set where its operation runs again for a rebuild. Nothing is stored then, since the first run has published. */
  readonly isRebuilt?: boolean | undefined;
}

/** One relay's right to send some entries of one destination. */
export interface OutboxClaim {
  readonly destination: string;
  /** A random UUID, used for one claim only. */
  readonly token: string;
}

export type ClaimedEntry = {
  readonly id: string;
  /** The same for the entries of one ordering key. An entry that has no key shares it with no other. */
  readonly line: string;
  /** How often it has failed since it was added or unblocked. */
  readonly failures: number;
} & ({ readonly message: Message } | { readonly unreadable: string });

/** What a relay did with one claimed entry. `sent: false` takes back the send that the claim recorded. */
export type SendRecord = { readonly id: string } & (
  | { readonly kind: 'published'; readonly brokerId: string | undefined }
  | { readonly kind: 'unknown'; readonly reason: string; readonly delayMs: number }
  | { readonly kind: 'refused'; readonly reason: string; readonly delayMs: number; readonly sent: boolean }
  | { readonly kind: 'blocked'; readonly reason: string; readonly sent: boolean; readonly mayHaveArrived?: boolean }
  | { readonly kind: 'untouched' }
);

export interface OutboxStore {
  /** Writes through `tx`. Another transaction that adds to the same destination and key waits until `tx` has ended. */
  add(tx: Transaction, entry: NewEntry): Promise<void>;
  /** Those of the destinations for which a claim would have something to do. It writes nothing. */
  due(destinations: readonly string[]): Promise<string[]>;
  /**
   * Takes due entries, oldest first, and records a send of each. Of an ordering key it takes the earliest unpublished
   * entry and those that follow it without a gap, and nothing while another claim has any of them. It first ends the
   * claims whose lease has run out, and counts their sends as unknown. Not safe to repeat with the same token.
   */
  claim(
    claim: OutboxClaim,
    limits: { readonly entries: number; readonly perKey: number; readonly bytes: number; readonly leaseMs: number },
  ): Promise<{ readonly entries: ClaimedEntry[]; readonly more: boolean }>;
  /** Sets the end of the lease to `leaseMs` from now. `false` if there is no such claim. */
  renew(claim: OutboxClaim, leaseMs: number): Promise<boolean>;
  /**
   * Marks entries and takes them out of their claim, which ends with its last. Those of one line must come together.
   * `false`, and no change, if the claim no longer has them.
   */
  settle(claim: OutboxClaim, records: readonly SendRecord[]): Promise<boolean>;
}
