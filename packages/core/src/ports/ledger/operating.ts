import type { Message } from '../broker/delivery.ts';
import type { WeakLink } from '../weak-link.ts';
import type { CustodyRef } from './custody.ts';
import type { Attention, Pause, WorkerReport } from './overview.ts';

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
}

/** What workers, the doctor and the console need of the ledger, beside its public calls. */
export interface OperatingStore {
  /** Lists a worker as live for `forMs`, and returns what people have paused. */
  report(worker: WorkerReport, forMs: number): Promise<Pause[]>;
  leave(workerId: string): Promise<void>;
  /** Unlike `status`, it reads nothing that has finished, so it can be asked often. */
  attention(): Promise<Attention>;
  /** Only reads. */
  facts(): Promise<LedgerFacts>;
  /** The last `spans` spans, oldest first. The last one is still under way. */
  arrivals(spanMs: number, spans: number): Promise<Arrivals[]>;
  /** A message in custody, with its body. */
  message(row: CustodyRef): Promise<Message | undefined>;
}
