import type { Spec } from '../integration-tests/brokers/spec.ts';

export type ContenderName =
  | 'inbox'
  | 'unprotected'
  | 'hand-batched'
  | 'pg-transactional-outbox'
  | 'intent row'
  | 'DBOS'
  | 'runDefault'
  | 'run'
  | 'external'
  | 'writes'
  | 'runBatch'
  | 'relay'
  | 'polling relay';

/** How much work a contender is given. */
export type Load =
  /** Orders come from memory as fast as they are taken, or each after the last has finished. */
  | { readonly kind: 'flood' | 'one-by-one'; readonly warmMs: number; readonly ms: number }
  /** They wait in a broker or an outbox. The first quarter is the warm-up. */
  | { readonly kind: 'backlog'; readonly messages: number }
  | { readonly kind: 'idle'; readonly warmMs: number; readonly ms: number };

/** What the process under measurement is to do. */
export interface Plan {
  readonly contender: ContenderName;
  readonly load: Load;
  readonly databaseUrl: string;
  /** Absent, there is no broker. */
  readonly source: Spec | undefined;
  /** Processes with the same seed are given the same orders. */
  readonly seed: string;
}

/** What that process saw of itself between the two edges of the measurement. */
export interface Reading {
  readonly messages: number;
  readonly ms: number;
  readonly cpuMs: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  /** Over its whole life, as is `total`. */
  readonly peakRssMb: number;
  readonly total: number;
  readonly note?: string | undefined;
}

export type News =
  { readonly kind: 'ready' | 'opened' | 'closed' } | { readonly kind: 'done'; readonly reading: Reading };

/** Every contender has this many connections for its business writes. */
export const POOL_SIZE = 10;

/** That of the row `run`. Every other row of Quittance's has the default options. */
export const RUN_CONCURRENCY = 200;

/** The kind of handler that a scenario runs. */
export type Form = 'run' | 'writes' | 'external';

/** One situation of a worker, which a process sets up and measures once. */
export interface Scenario {
  readonly name:
    | 'handled'
    | 'dead-lettered'
    | 'redriven'
    | 'handed off'
    | 'followers'
    | 'idle consumers'
    | 'slow'
    | 'killed'
    | 'large bodies';
  readonly form: Form;
  /** How many messages, or consumers. */
  readonly size: number;
  /** How long an idle worker is watched. */
  readonly ms?: number;
  readonly databaseUrl: string;
}
