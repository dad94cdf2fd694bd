import type { Spec } from '../brokers/spec.ts';

export const workflow = 'record-order';

/** Short, so that a takeover costs a test little time. */
export const shortLeaseMs = 2_000;

export interface Order {
  readonly id: string;
  readonly total: number;
  /** Its ordering key. */
  readonly customer?: string;
  /** How long its handler works, with its row written and not committed. */
  readonly workMs?: number;
  /** Its handler then kills the process. */
  readonly lethal?: boolean;
}

export interface WorkerSettings {
  readonly databaseUrl: string;
  readonly source: Spec;
  readonly concurrency: number;
  readonly leaseMs: number;
  readonly attempts: number;
  /** Set, the ledger is given a pool of this size instead of making its own. */
  readonly poolSize?: number;
}

/** A handler that is waiting for `release`. */
export interface HeldHandler {
  readonly orderId: string;
  /** Set where it has a row written and not committed. */
  readonly backendPid?: number;
}

export type Instruction = { readonly kind: 'hold'; readonly count: number } | { readonly kind: 'release' };

/** What a process holds at one moment, and how many deliveries it has settled. */
export interface Vitals {
  readonly heapMb: number;
  readonly timers: number;
  readonly connections: number;
  readonly handled: number;
}

export type Report =
  | { readonly kind: 'consuming' | 'holding' | 'stopping' }
  | { readonly kind: 'held'; readonly handler: HeldHandler }
  | { readonly kind: 'vitals'; readonly vitals: Vitals };
