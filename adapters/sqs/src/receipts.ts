import { ChangeMessageVisibilityBatchCommand, DeleteMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { AckResult, Delivery, LeaseResult, Runtime, Settlement } from '@quittance/core';
import { Batch } from './batch.ts';
import { abortableCall, CALL_DEADLINE_MS } from './connection.ts';
import type { Failure } from './failure.ts';

/** SQS allows 12 hours from the moment that it hands a message out. The minute covers the poll and the rounding. */
export const LONGEST_LEASE_MS = (12 * 60 - 1) * 60_000;

/** SQS counts in whole seconds. Rounding up never makes a lease or a delay shorter than was asked. */
export function toSeconds(ms: number, least: number): number {
  return Math.max(least, Math.ceil(Math.min(ms, LONGEST_LEASE_MS) / 1000));
}

interface Receipt {
  readonly handle: string;
  /** Until when the lease is certain to last. SQS often takes a handle after that, so its answer cannot tell. */
  heldUntil: number;
  renewal: Promise<unknown> | undefined;
  settling: boolean;
}

type Deletes = Batch<{ ReceiptHandle: string }>;
type Changes = Batch<{ ReceiptHandle: string; VisibilityTimeout: number }>;

const RAN_OUT = 'the lease had run out';
const NO_REJECT = 'SQS has no call to reject a message';
const FOREIGN = 'the delivery is not from this subscription';

function unsettled({ kind, reason }: Failure): AckResult {
  const final = kind === 'stale' || kind === 'invalid' || kind === 'denied' || kind === 'not-found';
  return { status: final ? 'refused' : 'unknown', reason };
}

/** Keeps the receipt handles out of the deliveries, and turns renewals and settlements into batch calls. */
export class Receipts {
  readonly #receipts = new WeakMap<Delivery, Receipt>();
  readonly #client: SQSClient;
  readonly #queueUrl: string;
  readonly #runtime: Runtime;

  constructor(client: SQSClient, queueUrl: string, runtime: Runtime) {
    this.#client = client;
    this.#queueUrl = queueUrl;
    this.#runtime = runtime;
  }

  keep(delivery: Delivery, handle: string, heldUntil: number): void {
    this.#receipts.set(delivery, { handle, heldUntil, renewal: undefined, settling: false });
  }

  extend(deliveries: readonly Delivery[], durationMs: number): Promise<LeaseResult[]> {
    const receipts = deliveries.map((delivery) => this.#receipts.get(delivery));
    // An answer after the last of these leases has ended could prove nothing.
    const lastEnd = receipts.reduce((end, receipt) => Math.max(end, receipt?.heldUntil ?? 0), 0);
    const changes = this.#changes(Math.min(lastEnd, this.#runtime.now() + CALL_DEADLINE_MS));
    const results = receipts.map((receipt): LeaseResult | Promise<LeaseResult> => {
      if (!receipt) return { status: 'lost', reason: FOREIGN };
      const renewal = this.#renew(receipt, toSeconds(durationMs, 1), changes);
      receipt.renewal = Promise.all([receipt.renewal, renewal]).then(() => {});
      return renewal;
    });
    changes.flush();
    return Promise.all(results);
  }

  async settle(settlements: readonly Settlement[]): Promise<AckResult[]> {
    const deadline = this.#runtime.now() + CALL_DEADLINE_MS;
    const deletes = this.#deletes(deadline);
    const changes = this.#changes(deadline);
    const renewals: unknown[] = [];
    const steps = settlements.map((settlement): (() => AckResult | Promise<AckResult>) => {
      const receipt = this.#receipts.get(settlement.delivery);
      if (!receipt) return (): AckResult => ({ status: 'refused', reason: FOREIGN });
      if (settlement.action === 'reject') return (): AckResult => ({ status: 'refused', reason: NO_REJECT });
      receipt.settling = true;
      if (settlement.action === 'release') {
        renewals.push(receipt.renewal);
        return (): Promise<AckResult> => this.#release(receipt, toSeconds(settlement.delayMs, 0), changes);
      }
      const deleted = this.#delete(receipt, deletes);
      return (): Promise<AckResult> => deleted;
    });
    deletes.flush();
    // A renewal that landed after a release would hide the message again. Deletes have no need to wait.
    await Promise.all(renewals);
    const results = steps.map((step) => step());
    changes.flush();
    return Promise.all(results);
  }

  async #renew(receipt: Receipt, seconds: number, changes: Changes): Promise<LeaseResult> {
    if (receipt.settling) return { status: 'unknown', reason: 'the delivery is being settled' };
    if (!this.#holds(receipt)) return { status: 'lost', reason: RAN_OUT };
    const until = this.#runtime.now() + seconds * 1000;
    // It replaces the time left, so even one that gets no answer may have shortened the lease.
    receipt.heldUntil = Math.min(receipt.heldUntil, until);
    const failure = await changes.add({ ReceiptHandle: receipt.handle, VisibilityTimeout: seconds });
    if (failure?.kind === 'stale') receipt.heldUntil = Number.NEGATIVE_INFINITY;
    if (failure) return { status: failure.kind === 'stale' ? 'lost' : 'unknown', reason: failure.reason };
    if (!this.#holds(receipt)) return { status: 'lost', reason: `${RAN_OUT} before SQS answered` };
    receipt.heldUntil = until;
    return { status: 'extended' };
  }

  /** A late delete is sent all the same: the message is dealt with, and the delete may still spare a redelivery. */
  async #delete(receipt: Receipt, deletes: Deletes): Promise<AckResult> {
    const failure = await deletes.add({ ReceiptHandle: receipt.handle });
    if (failure) return unsettled(failure);
    if (this.#holds(receipt)) return { status: 'accepted' };
    return { status: 'refused', reason: `${RAN_OUT}, and SQS then reports success even where it deletes nothing` };
  }

  /** A late release is not sent, since it could cut short the lease of whoever has the message now. */
  async #release(receipt: Receipt, seconds: number, changes: Changes): Promise<AckResult> {
    if (!this.#holds(receipt)) return { status: 'refused', reason: RAN_OUT };
    const failure = await changes.add({ ReceiptHandle: receipt.handle, VisibilityTimeout: seconds });
    if (failure) return unsettled(failure);
    receipt.heldUntil = Number.NEGATIVE_INFINITY;
    return { status: 'accepted' };
  }

  #holds(receipt: Receipt): boolean {
    return this.#runtime.now() < receipt.heldUntil;
  }

  #deletes(deadline: number): Deletes {
    return new Batch((Entries) => {
      const command = new DeleteMessageBatchCommand({ QueueUrl: this.#queueUrl, Entries });
      return abortableCall(this.#msUntil(deadline), (options) => this.#client.send(command, options));
    });
  }

  #changes(deadline: number): Changes {
    return new Batch((Entries) => {
      const command = new ChangeMessageVisibilityBatchCommand({ QueueUrl: this.#queueUrl, Entries });
      return abortableCall(this.#msUntil(deadline), (options) => this.#client.send(command, options));
    });
  }

  #msUntil(deadline: number): number {
    return Math.max(1, deadline - this.#runtime.now());
  }
}
