import {
  type Delivery,
  type LeaseResult,
  Notifier,
  QuittanceError,
  type ScopeLabel,
  type Settlement,
  type SettlementResult,
  type SourceLag,
  type Subscription,
  systemRuntime,
  waitAtMost,
} from '@quittance/core';
import type { Coordinator } from '../group/coordinator.ts';
import { Member } from '../group/member.ts';
import type { Cluster } from '../wire/cluster.ts';
import { byPartition } from '../wire/offsets.ts';
import { type ConsumeSettings, Generation, type GenerationContext } from './generation.ts';

const RECEIVE_WAIT_MS = 20_000;
/** A refusal to join comes at once. A join that takes longer is only waiting for the other members. */
const FIRST_JOIN_WAIT_MS = 2_000;
/** Busy partitions must not hide one that is stuck. */
const REPORT_WITHIN_MS = 5_000;
const CLOSE_WAIT_MS = { commit: 2_000, leave: 1_000 };

const NOT_HELD = { status: 'refused', reason: 'The record was released, or its partition was given up.' } as const;

export interface SubscriptionParts {
  readonly cluster: Cluster;
  readonly coordinator: Coordinator;
  readonly settings: ConsumeSettings;
  readonly scope: ScopeLabel;
  /** Turns a failure into the error that a person sees. */
  explain(error: unknown): Error;
}

/** A member of a consumer group, passing from one generation to the next. */
export class KafkaSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #context: GenerationContext;
  readonly #member: Member;
  readonly #explain: (error: unknown) => Error;
  readonly #changes = new Notifier();
  #generation: Generation | undefined;
  #joining: Promise<void> | undefined;
  /** Kept for the next `receive` that has nothing to return, which is how it reaches the log and slows the retries. */
  #failure: { readonly error: unknown; readonly at: number } | undefined;
  /** Apart from `#failure`, which keeps only the first of several and relies on the rest happening again. */
  readonly #resets: string[] = [];
  #closed: Promise<void> | undefined;

  constructor({ cluster, coordinator, settings, scope, explain }: SubscriptionParts) {
    this.scope = scope;
    this.#explain = explain;
    this.#member = new Member(cluster, coordinator, settings);
    this.#context = {
      cluster,
      coordinator,
      settings,
      onChange: (): void => this.#changes.notify(),
      onFailure: (error): void => {
        this.#failure ??= { error, at: performance.now() };
        this.#changes.notify();
      },
      onReset: (notice): void => {
        this.#resets.push(notice);
        this.#changes.notify();
      },
    };
  }

  /** Rejects if the group refuses this member. */
  async start(): Promise<void> {
    await waitAtMost(systemRuntime, FIRST_JOIN_WAIT_MS, this.#join());
    if (this.#failure) throw this.#failure.error;
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const deadline = performance.now() + RECEIVE_WAIT_MS;
    while (!signal.aborted && !this.#closed && performance.now() < deadline) {
      this.#reportResets();
      const overdue = this.#failure && performance.now() - this.#failure.at > REPORT_WITHIN_MS;
      const deliveries = overdue ? [] : (this.#generation?.take(capacity) ?? []);
      const failure = this.#failure;
      if (deliveries.length === 0 && failure) {
        this.#failure = undefined;
        throw this.#explain(failure.error);
      }
      if (this.#generation?.session.isLive()) this.#generation.fill();
      else void this.#join();
      if (deliveries.length > 0) return deliveries;
      await this.#changes.nextWithin(systemRuntime, deadline - performance.now(), signal);
    }
    return [];
  }

  async extend(deliveries: readonly Delivery[]): Promise<LeaseResult[]> {
    return deliveries.map(() => ({ status: 'unknown', reason: 'Kafka leases partitions, and no single record.' }));
  }

  async settle(settlements: readonly Settlement[]): Promise<SettlementResult[]> {
    return settlements.map((settlement) => this.#generation?.settle(settlement) ?? NOT_HELD);
  }

  async lag(): Promise<SourceLag> {
    if (!this.#generation) throw new QuittanceError('LEASE_LOST', 'The group has given this member no partitions yet.');
    return this.#generation.lag();
  }

  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(() => this.#close());
    return this.#closed;
  }

  async #close(): Promise<void> {
    const generation = this.#generation;
    generation?.session.end('the subscription was closed');
    this.#context.onChange();
    await waitAtMost(
      systemRuntime,
      CLOSE_WAIT_MS.commit,
      Promise.all([generation?.finish(), this.#member.known || this.#joining]),
    );
    await waitAtMost(systemRuntime, CLOSE_WAIT_MS.leave, this.#member.leave());
    this.#context.cluster.close();
    await generation?.finish();
  }

  #reportResets(): void {
    const notices = this.#resets.splice(0);
    if (notices.length === 0) return;
    // The log shortens a long reason, so the count comes first.
    if (notices.length > 1) notices.unshift(`${notices.length} partitions are not read from the group's offsets.`);
    throw new QuittanceError('SOURCE_NOT_FOUND', notices.join(' '));
  }

  #join(): Promise<void> {
    this.#joining ??= this.#nextGeneration()
      .catch(this.#context.onFailure)
      .finally(() => {
        this.#joining = undefined;
        this.#context.onChange();
      });
    return this.#joining;
  }

  async #nextGeneration(): Promise<void> {
    const { coordinator } = this.#context;
    await this.#generation?.finish();
    if (this.#closed) return;
    const assignment = await this.#member.join();
    const { partitions } = assignment;
    const committed =
      partitions.length > 0
        ? await coordinator.call((connection) => connection.committed(coordinator.groupId, partitions))
        : [];
    if (this.#closed) return;
    this.#generation = new Generation(this.#context, assignment, byPartition(committed));
    // The whole group waits for this member, so it does not wait for a `receive`.
    this.#generation.session.lost.addEventListener('abort', () => void this.#join());
  }
}
