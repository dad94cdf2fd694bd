import {
  type Delivery,
  type LeaseResult,
  type ScopeLabel,
  type Settlement,
  type SettlementResult,
  type SourceLag,
  type Subscription,
  systemRuntime,
  waitAtMost,
} from '@quittance/core';
import { Member, type MemberSettings } from './member.ts';
import { Reports } from './reports.ts';

const RECEIVE_WAIT_MS = 20_000;
/** A refusal to join comes at once. A join that takes longer is only waiting for the other members. */
const FIRST_JOIN_WAIT_MS = 2_000;
const LEAVE_WAIT_MS = 3_000;

const NOT_HELD = { status: 'refused', reason: 'The record was released, or its partition was given up.' } as const;

/** A place in a consumer group. librdkafka rides out outages, so its member is replaced only after a fatal error. */
export class ConfluentSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #settings: MemberSettings;
  readonly #explain: (error: unknown) => Error;
  readonly #reports = new Reports();
  #member: Member;
  #closed: Promise<void> | undefined;

  /** `explain` turns a failure into the error that a person sees. */
  constructor(settings: MemberSettings, scope: ScopeLabel, explain: (error: unknown) => Error) {
    this.scope = scope;
    this.#settings = settings;
    this.#explain = explain;
    this.#member = new Member(settings, this.#reports);
  }

  /** Rejects if a topic is missing, or the group refuses this member. */
  async start(): Promise<void> {
    await this.#member.start();
    const deadline = performance.now() + FIRST_JOIN_WAIT_MS;
    while (!this.#member.joined && !this.#closed && performance.now() < deadline) {
      await this.#reports.nextChange(deadline - performance.now());
      this.#reports.throwFailure();
    }
  }

  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    const deadline = performance.now() + RECEIVE_WAIT_MS;
    try {
      while (!signal.aborted && !this.#closed && performance.now() < deadline) {
        this.#reports.throwUrgent();
        const deliveries = this.#member.assignment.take(capacity);
        if (deliveries.length > 0) return deliveries;
        this.#reports.throwFailure();
        if (this.#member.ended) this.#replaceMember();
        await this.#reports.nextChange(deadline - performance.now(), signal);
      }
      return [];
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async extend(deliveries: readonly Delivery[]): Promise<LeaseResult[]> {
    return deliveries.map(() => ({ status: 'unknown', reason: 'Kafka leases partitions, and no single record.' }));
  }

  async settle(settlements: readonly Settlement[]): Promise<SettlementResult[]> {
    return settlements.map((settlement) => this.#member.settle(settlement) ?? NOT_HELD);
  }

  lag(): Promise<SourceLag> {
    return this.#member.lag().catch((error) => Promise.reject(this.#explain(error)));
  }

  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(async () => {
      this.#reports.changed();
      await this.#member.finish();
      await waitAtMost(systemRuntime, LEAVE_WAIT_MS, this.#member.close());
    });
    return this.#closed;
  }

  #replaceMember(): void {
    const member = new Member(this.#settings, this.#reports);
    this.#member = member;
    member.start().catch((error) => {
      void member.close();
      this.#reports.fail(error);
    });
  }
}
