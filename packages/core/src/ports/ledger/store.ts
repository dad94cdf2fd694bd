import type { Delivery } from '../broker/delivery.ts';
import type { StoredScope } from '../broker/scope.ts';
import type { Arrival, SettlementRecord } from './arrival.ts';
import type { CallStore, ConsumedMessage } from './calls.ts';
import type { Contract } from './contract.ts';
import type { CustodyStore } from './custody.ts';
import type { OperatingStore } from './operating.ts';
import type {
  BoundOperation,
  FailureCause,
  Fingerprint,
  FormerName,
  FormerOperation,
  Identity,
  OperationSnapshot,
  Reservation,
} from './operation.ts';
import type { OutboxStore } from './outbox.ts';
import type { RetentionStore } from './retention.ts';
import type { OwnedTransaction, Transaction, TransactionOptions } from './transaction.ts';

/** A takeover ends the transaction of any owner whose token begins like the expired one's, for this many characters. */
export const OWNER_PREFIX_LENGTH = 13;

/** The terms of a reservation that a worker asks for. */
export interface ReservationRequest {
  /**
   * A random UUID, new for each request. Owners that may share a transaction have the first `OWNER_PREFIX_LENGTH`
   * characters in common.
   */
  readonly owner: string;
  readonly leaseMs: number;
  /** The hash under which the handler's contract was registered. */
  readonly contract: string;
  readonly retentionMs: number;
}

export interface Admission {
  readonly identity: Identity;
  readonly fingerprint: Fingerprint;
  readonly arrival: Arrival;
  readonly request: ReservationRequest;
  /**
   * Set where no handler slot is free for it yet. If that reservation runs out with no renewal and no call, nothing shows
   * that its handler started, and it counts neither as an attempt nor as a crash.
   */
  readonly ahead?: boolean | undefined;
  /** Set when the delivery must not pass a message of this ordering key that waits in its consumer's custody. */
  readonly orderingKey: string | undefined;
  /** The message's own time, where its handler declares one. With it, pruning leaves a watermark and no tombstone. */
  readonly occurredAt: Date | undefined;
  /** The version that the message declares, where its handler has `accepts`. */
  readonly messageVersion: string | undefined;
  /** It is not created while its consumer has a `FormerOperation` under one of these. */
  readonly formerNames?: readonly FormerName[] | undefined;
  /** Whether a person has decided that it may run although it may have run before. An unfinished `FormerOperation` still stops it. */
  readonly waivesGap: boolean;
  /** Set for a later step of a list: its message, and the operations that this has been to. They stay bound to it. */
  readonly follows?: { readonly message: Omit<Delivery, 'lost'>; readonly operationIds: readonly string[] } | undefined;
  /** Whether a person has decided that it ran before. If it is not in the ledger, it is created as confirmed. */
  readonly doneAlready?: boolean | undefined;
}

/** Why an operation that is not in the ledger may have run all the same. */
export type Gap =
  | 'tombstone'
  | 'pruned-failure'
  | 'pruned-ending'
  | 'pruned-compensation'
  | 'watermark'
  | FormerOperation
  /** Only a trace of it is under a former name. */
  | 'former-name'
  | 'erased'
  | 'tenantless-import';

export interface Admitted {
  /** Absent only if `behindCustody` or `gap` kept a new operation from being created. */
  readonly snapshot: OperationSnapshot | undefined;
  readonly behindCustody: boolean;
  readonly gap: Gap | undefined;
  /** Set where the broker had taken an ack for this very message: what that ack proved. */
  readonly afterAck?: 'confirmed' | 'accepted' | undefined;
}

/** The end of an attempt that has not committed. */
export interface Release {
  readonly reservation: Reservation;
  readonly failure: AttemptFailure;
  /** Whether a failure for good leaves the operation open, for its handler's `onFailure`. */
  readonly runsOnFailure?: boolean | undefined;
  /** The last one made. */
  readonly checkpoint?: string | undefined;
  /** The message, while its broker has it. The operation stays bound to it for as long as it is open. */
  readonly message?: ConsumedMessage['message'] | undefined;
}

/** A request for an operation that exists already. */
export interface Takeover {
  readonly seen: OperationSnapshot;
  readonly request: ReservationRequest;
  /** Whether it will have the worker to itself. */
  readonly alone: boolean;
  /** Whether it goes on with the attempt of the owner that died, and starts none. */
  readonly refund: boolean;
}

/** How an attempt ended without its effect. */
export type AttemptFailure = FailureKind & {
  /** Set where its call ended by itself, and so cannot still be on its way to the provider. */
  readonly callEnded?: boolean | undefined;
};

type FailureKind =
  /** The attempt is spent, and the operation is `received` again after the delay. */
  | { readonly kind: 'failed'; readonly reason: string; readonly delayMs: number }
  /** The attempt is given back, and the operation is `received` again after the delay. A blameless one is not counted. */
  | { readonly kind: 'interrupted'; readonly reason: string; readonly delayMs: number; readonly blameless?: boolean }
  /** A lookup settled nothing. No attempt is spent, and the next is due after the delay. */
  | { readonly kind: 'inconclusive'; readonly reason: string; readonly delayMs: number }
  /** The provider will give its result later, and is asked after the delay. Only the call itself spends an attempt. */
  | { readonly kind: 'pending'; readonly reason: string; readonly delayMs: number }
  /** The handler or its provider said "not yet". No attempt is spent. */
  | { readonly kind: 'deferred'; readonly reason: string; readonly delayMs: number; readonly releasesKey: boolean }
  /** Workers cannot settle a call. If it is still in doubt a person must decide; if not, it is `received` again. */
  | { readonly kind: 'review'; readonly reason: string }
  /** It fails for good, unless a call is in doubt, which makes this a `review`. */
  | { readonly kind: 'terminal'; readonly reason: string; readonly cause: FailureCause };

/** One version of something that reproducible work makes. */
export interface Output {
  readonly workflow: string;
  readonly tenant: string;
  readonly name: string;
  readonly version: bigint;
  readonly reference: string;
}

export interface Renewal {
  readonly reservation: Reservation;
  /** It sets the end of the lease to this long from now. */
  readonly leaseMs: number;
  /** JSON text. Absent, the last checkpoint stays. */
  readonly checkpoint?: string | undefined;
}

/**
 * The ledger as a worker uses it. A resolved call is durable. A rejected one may still have committed, so every call
 * is safe to repeat with the same arguments. Each ends within a deadline, and each list gets one result per item.
 * All text arrives storable and bounded. A call that must return an operation which the ledger no longer has rejects
 * with `StaleView`.
 */
export interface LedgerStore {
  /**
   * Checks the connection and the schema's version, or rejects with a `QuittanceError` that names the setting.
   * `durability` is a sentence for the scope label: what a commit here survives. `shard` is this database's name, where
   * it is one of several in a sharded ledger.
   */
  open(options: { readonly migrate: boolean }): Promise<{ readonly durability: string; readonly shard?: string }>;
  /** Says why a feature cannot be used yet, unless the ledger has taken the step that ends rollback. */
  awaitsFinalize(feature: string): Promise<string | undefined>;
  /** Keeps contracts and scope labels, by the hashes that records refer to. */
  register(contracts: ReadonlyMap<string, Contract>, scopes: ReadonlyMap<string, StoredScope>): Promise<void>;
  /**
   * Creates each operation that does not exist, reserved for the first request in the list (fence 1, attempt 1), records
   * each arrival once, and returns where each operation stands. It neither changes nor waits for one that exists,
   * except to reopen it for a rebuild.
   */
  admit(admissions: readonly Admission[]): Promise<Admitted[]>;
  /**
   * For each message, the operations that it is bound to: those that made a call for it, the steps of its list until
   * it is acknowledged, and those that it had been to before either.
   */
  bindings(messages: readonly ConsumedMessage[]): Promise<BoundOperation[][]>;

  /**
   * Reserves each operation that is still at the fence and state `seen`, with nothing left to wait for, and returns
   * where it stands either way, or `undefined` if it is gone. Taking one from an expired owner records the loss, keeps
   * that owner's checkpoint, and ends the transaction it may have left open. It passes over a row that is locked.
   */
  reserve(takeovers: readonly Takeover[]): Promise<(OperationSnapshot | undefined)[]>;
  /** Fails an operation for a crash, under the same conditions as `reserve` and raising the fence in the same way. */
  exhaust(seen: OperationSnapshot, reason: string, runsOnFailure?: boolean): Promise<OperationSnapshot>;
  /**
   * `false` where the reservation has ended or been taken over. It never touches the operation's own row, waits for no
   * lock, and gets a connection however busy the handlers are.
   */
  renew(renewals: readonly Renewal[]): Promise<boolean[]>;
  begin(options: TransactionOptions): OwnedTransaction;
  /**
   * Ends each reservation unless it has ended already, and returns where its operation stands, or `undefined` if that is
   * gone. It locks the rows, so a commit whose reply was lost either shows in the result or can no longer happen.
   */
  release(releases: readonly Release[]): Promise<(OperationSnapshot | undefined)[]>;
  /** Records another payload under an operation's key, once per fingerprint, and leaves the operation as it is. */
  recordConflict(operationId: string, fingerprint: Fingerprint, arrival: Arrival): Promise<void>;
  /**
   * The key of the operation that runs a conflicting payload on its own. Every copy of the payload, which has one of
   * `fingerprints`, gets the key that was first `proposed`.
   */
  separateKey(identity: Identity, fingerprints: readonly Fingerprint[], proposed: string): Promise<string>;

  /** Records that an attempt's code tried to write after its commit, once for each reservation. */
  recordLateWrite(reservation: Reservation): Promise<void>;

  /**
   * An `acked` delivery whose result is `confirmed` or `accepted` makes a confirmed operation `acknowledged`. Any other
   * result of an `acked` one makes it `ack-pending`, unless it is acknowledged already.
   */
  recordSettlements(records: readonly SettlementRecord[]): Promise<void>;
  /**
   * Makes `reference` the latest output of a name, inside the owner's transaction. `false`, and no change, if a higher
   * version has been committed.
   */
  claimOutput(tx: Transaction, output: Output): Promise<boolean>;
  readonly calls: CallStore;
  readonly custody: CustodyStore;
  readonly outbox: OutboxStore;
  readonly retention: RetentionStore;
  readonly operating: OperatingStore;
}
