import type { Message } from '../broker/delivery.ts';
import type { WeakLink } from '../weak-link.ts';
import type { Contract } from './contract.ts';
import type { Correcting } from './correcting.ts';
import type { CustodyRef } from './custody.ts';
import type { BulkProgress } from './failures.ts';
import type { OperationRef } from './intervention.ts';
import type { Trace, UnusedImport } from './keys.ts';
import type { Attention, Incident, Pause, Served, WorkerReport } from './overview.ts';
import type { ReturnRequest, ReturnResult } from './returning.ts';
import type { SearchStore } from './search.ts';

export interface LedgerFacts {
  /** What a commit survives, as in the scope label. */
  readonly durability: string;
  readonly weakLinks: readonly WeakLink[];
  /** What could not be read, each with the reason. */
  readonly unknown: readonly string[];
}

/** The operations that arrived in one span of time, by where they stand now. */
export interface Arrivals {
  readonly at: Date;
  readonly done: number;
  readonly open: number;
  readonly failed: number;
  /** Set where there were too many to read, so that the figures are from a sample. */
  readonly estimated?: true | undefined;
}

/** A consumer, by what its code can take up. */
export interface ServingConsumer {
  readonly name: string;
  readonly serves: readonly Served[];
}

/** Open work of one consumer and workflow that some code cannot take up. */
export interface UnservedWork {
  readonly consumer: string;
  /** Absent for messages that have not come to an operation. */
  readonly workflow: string | undefined;
  readonly count: number;
  readonly atLeast?: boolean | undefined;
}

export interface HeartbeatReply {
  readonly pauses: readonly Pause[];
  /** Those that nobody has dismissed. */
  readonly losses: readonly Incident[];
  /** Why the search index could not be brought up to date, where that was due. */
  readonly notIndexed?: string | undefined;
}

/** What workers, the doctor and the console need of the ledger, beside its public calls. */
export interface OperatingStore extends SearchStore, Correcting {
  /** Lists a worker as live for `forMs`, and checks that the ledger has not gone back in time since the last report. */
  report(worker: WorkerReport, forMs: number, isFirst: boolean): Promise<HeartbeatReply>;
  /** The consumers that have run one of these workflows: first those that are live, then those with custody. */
  consumersOf(workflows: readonly string[]): Promise<string[]>;
  /** Notes which source a consumer reads, so that it inherits the work of whatever name has read that before. */
  linkConsumer(consumer: string, source: string): Promise<void>;
  /** A consumer's own name and those that it is linked to, or has been moved from. Empty if it has never run. */
  namesOf(consumer: string): Promise<string[]>;
  /** Every contract that a handler of this consumer has had. */
  contractsOf(consumer: string): Promise<Contract[]>;
  /**
   * The open work of these consumers that their code cannot take up, and the custody of other consumers of their
   * workflows that have no live worker.
   */
  unserved(consumers: readonly ServingConsumer[]): Promise<UnservedWork[]>;
  unusedImports(): Promise<UnusedImport[]>;
  traceOf(operation: OperationRef): Promise<Trace | undefined>;
  /** The rows of a user's query, read only and a few at a time, each as its columns' names and their text. */
  rowsOf(query: string): AsyncIterable<ReadonlyArray<readonly [name: string, text: string | null]>>;
  countCustody(consumers: readonly string[]): Promise<number>;
  incidentsOf(operation: OperationRef): Promise<Incident[]>;
  returnCustody(request: ReturnRequest): Promise<ReturnResult>;
  leave(workerId: string): Promise<void>;
  /** Unlike `status`, it reads nothing that has finished, so it can be asked often. */
  attention(): Promise<Attention>;
  /** Where this database is one shard of several, and is used as a plain ledger, the names of the others. */
  otherShards(): Promise<string[]>;
  /** Only reads. */
  facts(): Promise<LedgerFacts>;
  /** The last `spans` spans, oldest first. The last one is still under way. */
  arrivals(spanMs: number, spans: number): Promise<Arrivals[]>;
  /** How far the action that was started with a preview's token has come, or `undefined` if none was. */
  progressOf(token: string): Promise<BulkProgress | undefined>;
  /** A message in custody, with its body. */
  message(row: CustodyRef): Promise<Message | undefined>;
}
