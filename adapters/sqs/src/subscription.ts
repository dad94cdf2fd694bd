import { setMaxListeners } from 'node:events';
import {
  type AckResult,
  type Delivery,
  type LeaseResult,
  QuittanceError,
  type Runtime,
  type ScopeLabel,
  type Settlement,
  type Subscription,
} from '@quittance/core';
import { BATCH_SIZE } from './batch.ts';
import type { Connection } from './connection.ts';
import { callFailure, sourceError } from './failure.ts';
import { type Polled, type PollRequest, poll } from './poll.ts';
import type { QueueAddress } from './queue-address.ts';
import { Receipts, toSeconds } from './receipts.ts';

const CLOSED = 'the subscription is closed';
/** For how long SQS remembers the id of a poll. */
const ATTEMPT_KEPT_MS = 5 * 60_000;

/** A poll of a FIFO queue that got no answer, and until when it can be repeated. */
interface Unanswered {
  readonly request: PollRequest;
  readonly until: number;
}

export interface SubscriptionParts {
  readonly connection: Connection;
  readonly queue: QueueAddress;
  readonly scope: ScopeLabel;
  readonly runtime: Runtime;
  readonly leaseMs: number;
  readonly waitSeconds: number;
}

export class SqsSubscription implements Subscription {
  readonly scope: ScopeLabel;
  readonly #parts: SubscriptionParts;
  readonly #receipts: Receipts;
  readonly #closing = new AbortController();
  readonly #settling = new Set<Promise<unknown>>();
  /** The ids of damaged messages that no receive has reported yet. */
  readonly #damaged: string[] = [];
  #unanswered: Unanswered[] = [];

  constructor(parts: SubscriptionParts) {
    this.scope = parts.scope;
    this.#parts = parts;
    this.#receipts = new Receipts(parts.connection.client, parts.queue.url, parts.runtime);
    setMaxListeners(0, this.#closing.signal);
  }

  /**
   * `signal` does not end a poll that has begun: the server would go on with it, and hide what it finds for a lease.
   */
  async receive(capacity: number, signal: AbortSignal): Promise<Delivery[]> {
    if (signal.aborted || capacity < 1) return [];
    this.#reportDamage();
    const { runtime, leaseMs, waitSeconds } = this.#parts;
    // The lease starts at some moment of the poll, so it is certain only when counted from the request. Adding the wait
    // leaves a whole lease even to a message that arrives at the end.
    const visibilitySeconds = toSeconds(leaseMs, 1) + waitSeconds;
    const heldUntil = runtime.now() + visibilitySeconds * 1000;
    const { intact, damaged } = await this.#poll(Math.min(capacity, BATCH_SIZE), visibilitySeconds);
    this.#damaged.push(...damaged);
    for (const { delivery, handle } of intact) this.#receipts.keep(delivery, handle, heldUntil);
    return intact.map(({ delivery }) => delivery);
  }

  async extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    if (this.#closing.signal.aborted) return deliveries.map(() => ({ status: 'unknown', reason: CLOSED }));
    return this.#receipts.extend(deliveries, durationMs);
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    if (this.#closing.signal.aborted) return settlements.map(() => ({ status: 'refused', reason: CLOSED }));
    const results = this.#receipts.settle(settlements);
    this.#settling.add(results);
    return results.finally(() => this.#settling.delete(results));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    // Destroying the client would cut off the deletes that are on their way.
    await Promise.allSettled(this.#settling);
    this.#parts.connection.close();
  }

  async #poll(limit: number, visibilitySeconds: number): Promise<Polled> {
    const { connection, queue, runtime, waitSeconds } = this.#parts;
    const attemptId = queue.fifo ? runtime.uuid() : undefined;
    const { request, until } = this.#takeUnanswered(limit) ?? {
      request: { limit, waitSeconds, visibilitySeconds, attemptId },
      until: runtime.now() + Math.min(visibilitySeconds * 1000, ATTEMPT_KEPT_MS),
    };
    try {
      return await poll(connection.client, queue, request, this.#closing.signal);
    } catch (error) {
      if (this.#closing.signal.aborted) return { intact: [], damaged: [] };
      const failure = callFailure(error);
      if (queue.fifo && failure.kind === 'no-verdict') this.#unanswered.push({ request, until });
      throw sourceError(failure, queue, 'ReceiveMessage');
    }
  }

  /** A lost reply locks its groups for a lease and spends a receive of each message, unless the poll is repeated. */
  #takeUnanswered(limit: number): Unanswered | undefined {
    const now = this.#parts.runtime.now();
    const live = this.#unanswered.filter(({ until }) => now < until);
    const fitting = live.find(({ request }) => request.limit <= limit);
    this.#unanswered = live.filter((each) => each !== fitting);
    return fitting;
  }

  /** The receive that met the damage had sound messages to return, so the next one fails in its place. */
  #reportDamage(): void {
    if (this.#damaged.length === 0) return;
    throw new QuittanceError(
      'SOURCE_UNREACHABLE',
      `Messages from ${this.#parts.queue.url} failed their MD5 check and were left to be delivered again: ` +
        `${this.#damaged.splice(0).join(', ')}. If that lasts, look for a proxy that alters replies.`,
    );
  }
}
