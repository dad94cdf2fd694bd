import type { InFlight } from '../delivery/in-flight.ts';
import { messageOf } from '../errors.ts';
import type { Outages } from '../ledger/availability.ts';
import type { Services } from '../ledger/services.ts';
import type { LeaseResult, Subscription } from '../ports/broker/source.ts';
import { Sweeper } from '../time/sweeper.ts';
import { withDeadline } from '../time/waiting.ts';
import { LossWatch } from './loss-watch.ts';

const EXTEND_DEADLINE_MS = 15_000;

type RenewerParts = Pick<Services, 'runtime' | 'log'> & { readonly availability: Outages };

interface Lease {
  readonly inFlight: InFlight;
  extendedAt: number;
  extending: Promise<void> | undefined;
}

/**
 * Extends the broker's lease on everything a feed holds, running or waiting, and marks what is lost. It needs no cap
 * of its own for running work: an attempt ends at its cap, and its delivery is then settled.
 */
export class DeliveryRenewer {
  readonly #subscription: Subscription;
  readonly #services: RenewerParts;
  readonly #leases = new Map<InFlight, Lease>();
  readonly #losses = new LossWatch();
  readonly #sweeper: Sweeper<Lease> | undefined;
  readonly #leaseMs: number;
  readonly #capMs: number;
  readonly #totalMs: number = Number.POSITIVE_INFINITY;

  constructor(subscription: Subscription, services: RenewerParts, policy: { leaseMs: number; capMs: number }) {
    this.#subscription = subscription;
    this.#services = services;
    this.#leaseMs = policy.leaseMs;
    this.#capMs = policy.capMs;
    const { lease } = subscription.scope;
    if (lease.kind !== 'message') return;
    this.#leaseMs = Math.min(Math.max(policy.leaseMs, lease.minMs), lease.maxMs);
    this.#totalMs = lease.totalMs ?? this.#totalMs;
    this.#sweeper = new Sweeper(services.runtime, this.#leaseMs / 6, (now) => this.#inspect(now));
  }

  keep(inFlight: InFlight): void {
    this.#losses.add(inFlight);
    if (!this.#sweeper) return;
    const lease: Lease = { inFlight, extendedAt: inFlight.receivedAt, extending: undefined };
    inFlight.noteLease(inFlight.receivedAt + this.#leaseMs);
    this.#leases.set(inFlight, lease);
    this.#sweeper.add(lease);
  }

  /** No extension starts after this. Returns the one still in flight, which could overwrite the delay of a release. */
  drop(inFlight: InFlight): Promise<void> | undefined {
    this.#losses.delete(inFlight);
    const lease = this.#leases.get(inFlight);
    this.#leases.delete(inFlight);
    if (lease) this.#sweeper?.members.delete(lease);
    return lease?.extending;
  }

  close(): void {
    this.#sweeper?.close();
  }

  #inspect(now: number): void {
    // Past the cap, a worker that cannot reach the ledger stops hiding messages from workers that can.
    const cutOff = this.#services.availability.downForMs > this.#capMs;
    const due: Lease[] = [];
    for (const lease of this.#sweeper?.members ?? []) {
      if (lease.inFlight.lost || lease.extending || now - lease.extendedAt < this.#leaseMs / 3) continue;
      const extensible = !cutOff && now - lease.inFlight.receivedAt + this.#leaseMs <= this.#totalMs;
      if (extensible) due.push(lease);
      else if (now - lease.extendedAt >= this.#leaseMs) lease.inFlight.lose();
    }
    if (due.length === 0) return;
    const extending = this.#extend(due, now);
    for (const lease of due) lease.extending = extending;
  }

  async #extend(leases: readonly Lease[], askedAt: number): Promise<void> {
    const { runtime, log } = this.#services;
    const deliveries = leases.map(({ inFlight }) => inFlight.delivery);
    const call = this.#subscription.extend(deliveries, this.#leaseMs);
    const results = await withDeadline(runtime, EXTEND_DEADLINE_MS, 'extend', call).catch((error): LeaseResult[] =>
      leases.map(() => ({ status: 'unknown', reason: messageOf(error) })),
    );

    let trouble: string | undefined;
    for (const [index, lease] of leases.entries()) {
      const result = results[index];
      lease.extending = undefined;
      if (result?.status === 'extended') {
        lease.extendedAt = askedAt;
        lease.inFlight.noteLease(askedAt + this.#leaseMs);
      } else if (this.#leases.has(lease.inFlight)) {
        trouble ??= result?.reason && lease.inFlight.redactor.reason(result.reason);
        if (result?.status === 'lost') lease.inFlight.lose();
      }
    }
    if (trouble) log.warn({ reason: trouble }, "could not extend the broker's lease");
  }
}
