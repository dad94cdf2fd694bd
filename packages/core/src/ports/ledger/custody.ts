import type { Delivery } from '../broker/delivery.ts';
import type { Arrival, DeliverySettlement } from './arrival.ts';
import type { BoundOperation, Fingerprint, Identity } from './operation.ts';
import type { Receipt } from './receipt.ts';

export const CUSTODY_CAUSES = [
  'malformed',
  'oversized',
  'invalid',
  'no-key',
  'unsupported-version',
  'unrouted',
  'codec-unavailable',
  'conflict',
  'retention-gap',
  'indeterminate',
  'unrecorded',
  'unpublished',
  'unreadable',
  'handoff',
  'unknown-fingerprint-version',
  'terminal-failure',
  'retry',
  'busy',
  'near-limit',
  'follower',
  'pending',
  'shard-down',
  'wrong-shard',
] as const;

/** Why the ledger holds a message. */
export type CustodyCause = (typeof CUSTODY_CAUSES)[number];

/** On what terms the ledger takes over the duty to retry a message. */
export interface CustodyTerms {
  readonly cause: CustodyCause;
  readonly reason: string;
  /** When workers should take it up again. Absent, it is a dead letter and waits for a person. */
  readonly dueInMs?: number | undefined;
  /** Whether later messages of its ordering key wait for it. A row that is due always makes them wait. */
  readonly holdsFollowers: boolean;
  /** Whether it leaves its ordering key for good, so that it neither waits for the others nor makes them wait. */
  readonly releasesKey?: boolean | undefined;
  /** The operation at which it stopped, if it got as far as one. */
  readonly operationId?: string | undefined;
  /** The workflow in which it met a retention gap. A redrive waives that one alone. */
  readonly gapIn?: string | undefined;
  /** Whose message it is, so that an erasure can find it. Only a hash is kept. */
  readonly gapFor?: Identity | undefined;
  /** The shard that it waits for, where it may have begun. */
  readonly waitsFor?: string | undefined;
  /** The other operations that it has been to. They are not pruned while the row exists. */
  readonly earlierSteps?: readonly string[] | undefined;
}

export interface Handover {
  /** The id of the arrival that brought the message. */
  readonly deliveryId: string;
  readonly consumer: string;
  readonly message: Omit<Delivery, 'lost'>;
  readonly terms: CustodyTerms;
  /** Set where no operation has recorded the arrival. It joins the evidence of those that the row comes to. */
  readonly arrival?: Arrival | undefined;
}

/** Names a custody row. */
export interface CustodyRef {
  readonly custodyId: string;
}

/** Names a row for a worker's write. Ids are used again after the ledger has lost commits, but not with this stamp. */
export interface StoredRow extends CustodyRef {
  readonly stamp: string;
}

/** The ledger's word that a row holds the message of this delivery. */
export type CustodyReceipt = Receipt<StoredRow & { readonly deliveryId: string }>;

/** Why one message was not stored, though the ledger is well: its `encrypt` failed. It may quote the message. */
export interface Unstorable {
  readonly unstorable: string;
}

/** One worker's lease on a custody row. A write that carries it is refused once another claim has replaced it. */
export interface CustodyClaim extends StoredRow {
  readonly token: string;
}

/** A row that a worker gives back: on new terms, or as it was. */
export interface Return {
  readonly claim: CustodyClaim;
  readonly terms?: CustodyTerms | undefined;
}

/** A row that is no longer needed, provided that these operations are confirmed. */
export interface Removal extends StoredRow {
  readonly operationIds?: readonly string[] | undefined;
}

/** What has befallen a row since it last survived a trial reading, or became a dead letter. */
export interface RowCrashes {
  /** Claims that ran out. */
  readonly lapses: number;
  /** Readings that had their worker to themselves, and never ended. */
  readonly loneReadings: number;
}

export interface CrashNote {
  readonly claim: CustodyClaim;
  readonly crashes: RowCrashes;
}

export interface ClaimedMessage extends ClaimedRow {
  readonly message: Omit<Delivery, 'lost'>;
}

/** What the ledger knows of a row that a worker has claimed. */
export interface ClaimedRow {
  readonly claim: CustodyClaim;
  /** The workflows in which a person has redriven it out of a retention gap. */
  readonly waivedIn: readonly string[];
  /** The workflows in which a person has answered a retention gap with "done already". */
  readonly doneIn: readonly string[];
  /** The workflows in which a person has decided that its conflicting payload is an operation of its own. */
  readonly separateIn: readonly string[];
  /** What it was held for, and for how long in a row. A redrive starts that afresh. */
  readonly waited: { readonly cause: CustodyCause; readonly ms: number };
  readonly waitsFor?: string | undefined;
  readonly storedAt: Date;
  readonly crashes: RowCrashes;
  readonly bound: readonly BoundOperation[];
  /** Set where the message is a person's draft, which must be given to `applyDraft` and not be run. */
  readonly isDraft?: boolean | undefined;
}

/** What one handler reads a draft as. */
export interface DraftStep extends Identity {
  /** Under each version that the handler knows, the current one first. */
  readonly fingerprints: readonly Fingerprint[];
  readonly occurredAt: Date | undefined;
  readonly messageVersion: string | undefined;
}

/** What a worker has made of the draft in a row that it holds. */
export type DraftReading = { readonly claim: CustodyClaim } & (
  | { readonly steps: readonly DraftStep[] }
  | { readonly refusal: string }
);

/** The messages that the ledger holds, apart from the evidence. Each list gets one result per item. */
export interface CustodyStore {
  /**
   * Resolves once the rows are durable, in the order given. A row is unique per consumer, message id and hash of the
   * content: storing it again returns the same row, and can only make it due sooner. Any string or bytes can be stored.
   */
  store(handovers: readonly Handover[]): Promise<Array<CustodyReceipt | Unstorable>>;
  /** Those of the consumers for which a claim would have something to do. It writes nothing. */
  due(consumers: readonly string[]): Promise<string[]>;
  /**
   * Claims due rows that nobody holds, those due longest first, up to `limit` rows and about `maxBytes` (always at least
   * one). Never returns a row while an earlier one of its consumer and ordering key makes it wait. It does a bounded
   * amount of work, so only `due` can say that nothing is left.
   */
  claim(request: {
    readonly consumer: string;
    readonly token: string;
    readonly limit: number;
    readonly maxBytes: number;
    readonly leaseMs: number;
  }): Promise<ClaimedMessage[]>;
  /** `false` where the claim has been replaced. */
  extend(claims: readonly CustodyClaim[], leaseMs: number): Promise<boolean[]>;
  /** Replaces the rows' counts. `false` where the claim has been replaced. */
  noteCrashes(notes: readonly CrashNote[]): Promise<boolean[]>;
  /** Gives rows back, each keeping its place in its key. `false` where the claim was replaced. */
  giveBack(returns: readonly Return[]): Promise<boolean[]>;
  /** Puts a draft in its message's place, or records why not, and ends the claim. Without the claim it does nothing. */
  applyDraft(reading: DraftReading): Promise<void>;
  /** Deletes rows, whoever has claimed them since. `false` where one stays, as its operations are not all confirmed. */
  remove(rows: readonly Removal[]): Promise<boolean[]>;
  /** Records what the broker answered for deliveries that were handed over with their `arrival`. */
  recordSettlements(records: readonly DeliverySettlement[]): Promise<void>;
}
