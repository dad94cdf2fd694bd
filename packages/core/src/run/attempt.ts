import { logFields, type Operation, reasonFor } from '../delivery/operation.ts';
import type { ReadParts } from '../delivery/read-payload.ts';
import { awaitsPublication } from '../delivery/step.ts';
import { completionOf } from '../handler/completion.ts';
import type { EffectResult, HandlerContext, InTransaction, TransactionalContext } from '../handler/context.ts';
import type { ExternalHandler } from '../handler/external.ts';
import type { Middleware } from '../handler/middleware.ts';
import type { ReproducibleHandler } from '../handler/reproducible.ts';

import { AttemptLease } from '../lease/attempt-lease.ts';
import type { ReservationRenewer } from '../lease/reservation-renewer.ts';
import type { Services } from '../ledger/services.ts';
import type { Traced } from '../observe/tracing.ts';
import { LazyOutbox, type Outgoing } from '../outbox/lazy-outbox.ts';
import type { EffectReceipt, OperationSnapshot, StoredEffect } from '../ports/ledger/operation.ts';
import type { AttemptFailure } from '../ports/ledger/store.ts';
import type { Confirmation, OwnedTransaction } from '../ports/ledger/transaction.ts';
import type { CommitQueues } from './batch/commit-queues.ts';
import { handlerContext } from './context.ts';
import { invoke, unlessDeferred } from './invoke.ts';
import { firstPhase, type Phase, RUNNING, transition } from './phase.ts';

export type RunParts = Services &
  Outgoing &
  ReadParts & {
    readonly config: {
      readonly name: string;
      readonly ackAfter: 'commit' | 'publication' | 'handoff';
      readonly middleware: readonly Middleware[];
    };
    readonly reservations: ReservationRenewer;
    readonly commitQueues: CommitQueues;
    readonly buffer: { whileWaiting<T>(inFlight: Operation['inFlight'], wait: Promise<T>): Promise<T> };
    /** The workflows whose handler has been seen to write nothing without saying so. */
    readonly wroteNothing: Set<string>;
  };

/** A reservation that this worker has been granted. */
export interface Granted {
  readonly snapshot: OperationSnapshot;
  readonly owner: string;
  /** When the request for it was sent: its lease began, and `snapshot` was read, no earlier. */
  readonly askedAt: number;
  /** False where its attempts are spent, so that an earlier call may only be looked up or recorded. */
  readonly mayCall: boolean;
}

/** What an attempt's lease and its failure need of the transaction that holds its work. */
export type TransactionHandle = Pick<OwnedTransaction, 'keepAlive' | 'rollBack' | 'interrupted'>;

/** What the handler's kind says of the effect. */
export type Effect = Pick<Confirmation, 'skipped' | 'skipsRest' | 'effect'>;

/** How a handler's work ends, unless it throws. */
export type AttemptResult = EffectReceipt | AttemptFailure;

const NO_RESULTS: HandlerContext['results'] = Object.freeze({});

/** One run under one reservation: what each kind of handler works with. */
export class Attempt {
  readonly operation: Operation;
  readonly snapshot: OperationSnapshot;
  readonly askedAt: number;
  readonly mayCall: boolean;
  readonly parts: RunParts;
  readonly lease: AttemptLease;
  readonly startedAt: number;
  readonly traced: Traced | undefined;
  #phase: Phase;
  #results = NO_RESULTS;
  #dependency: 'up' | 'down' | undefined;
  #handle: TransactionHandle | undefined;
  #transaction: OwnedTransaction | undefined;
  #outbox: LazyOutbox | undefined;

  constructor(operation: Operation, { snapshot, owner, askedAt, mayCall }: Granted, parts: RunParts) {
    this.operation = operation;
    this.snapshot = snapshot;
    this.askedAt = askedAt;
    this.mayCall = mayCall;
    this.parts = parts;
    this.#phase = firstPhase(snapshot);
    this.startedAt = parts.runtime.now();
    const { operationId, identity, fence } = snapshot;
    this.traced = parts.tracing?.attempt(
      identity.workflow,
      {
        'quittance.workflow': identity.workflow,
        'quittance.key': identity.key,
        'quittance.attempt': snapshot.attempts,
        'quittance.fence': fence,
      },
      operation.inFlight.traced,
    );
    const reservation = { operationId, identity, fence, owner };
    this.lease = new AttemptLease(reservation, operation.handler.policy.lease, askedAt, parts.runtime);
  }

  get phase(): Phase {
    return this.#phase;
  }

  /** Set where it is to run `onFailure`, and not the handler's own work. */
  get failure(): OperationSnapshot['failure'] {
    return this.#phase.name === 'compensating' ? this.#phase.failure : undefined;
  }

  /** Empty until `readResults` has resolved. */
  get results(): HandlerContext['results'] {
    return this.#results;
  }

  /** Its own transaction, or its part in a shared one. Absent while it has neither. */
  get handle(): TransactionHandle | undefined {
    return this.#handle;
  }

  /** What an attempt that did not succeed has shown of the things that its handler depends on. */
  get dependency(): 'up' | 'down' | undefined {
    return this.#dependency;
  }

  /** Its own transaction, which takes a connection only when a statement needs one. */
  get transaction(): OwnedTransaction {
    if (this.#transaction) return this.#transaction;
    const { lease } = this;
    const { ledger } = this.parts;
    // Nobody would roll back a transaction that began after the attempt was over.
    lease.throwIfEnded();
    this.#transaction = this.#handle = ledger.store.begin({
      reservation: lease.reservation,
      leaseMs: lease.policy.durationMs,
      isolationLevel: this.operation.handler.policy.isolationLevel,
      onProgress: () => lease.advance(),
      onLateWrite: () => this.reportLateWrite(),
      onQueued: (queued): void => {
        lease.setQueued(queued);
        ledger.congestion.setQueued(queued);
      },
    });
    return this.#transaction;
  }

  /** Whether the handler has written, or tried to, through `tx` or the outbox. */
  get wrote(): boolean {
    return Boolean(this.#transaction?.used || this.#outbox?.used);
  }

  /** Whether its ack must wait until what it adds to the outbox is published. */
  get awaitsPublication(): boolean {
    return awaitsPublication(this.operation, this.parts);
  }

  /** Its work is now part of a transaction with that of `operations`, its own among them. Later groups are halves. */
  joinBatch(handle: TransactionHandle, operations: readonly Operation[]): void {
    this.#handle = handle;
    if (operations.length === 1 || this.#phase.name === 'batched') return;
    this.#phase = transition(this.#phase, { name: 'batched', operations });
  }

  /** Call it with no I/O before the call leaves. */
  startCall(terms: Omit<Extract<Phase, { name: 'calling' }>, 'name'>): void {
    this.#phase = transition(this.#phase, { name: 'calling', ...terms });
  }

  startLookup(terms: Omit<Extract<Phase, { name: 'looking-up' }>, 'name'>): void {
    this.#phase = transition(this.#phase, { name: 'looking-up', ...terms });
  }

  endLookup(): void {
    this.#phase = transition(this.#phase, RUNNING);
  }

  /** Call it only once the ledger has committed what the provider said, which may be that this effect exists. */
  resultRecorded(effect: StoredEffect | undefined): void {
    this.#phase = transition(this.#phase, effect ? { name: 'recording', effect } : RUNNING);
  }

  /** Text from its handler, made fit for the evidence and the log. It may be about any message that ran with it. */
  reason(text: string): string {
    return reasonFor(this.operation, text, this.#phase.name === 'batched' ? this.#phase.operations : []);
  }

  /** Its message is acknowledged, and part of what its handler meant to write is missing. */
  reportLateWrite(): void {
    const { ledger, log } = this.parts;
    log.error(
      logFields(this.operation),
      'a handler wrote after its commit, and the write was dropped; await every statement',
    );
    ledger.write((store) => store.recordLateWrite(this.lease.reservation)).catch(() => {});
  }

  noteDependency(state: 'up' | 'down'): void {
    this.#dependency = state;
  }

  /** Reads what the earlier handlers of the list have made. */
  async readResults(): Promise<void> {
    const entries: Array<[string, EffectResult]> = [];
    for (const { operation, effect } of this.operation.inFlight.receipts) {
      if (effect) entries.push([operation.workflow, await this.#resultOf(effect)]);
    }
    this.#results = Object.fromEntries(entries);
    this.lease.throwIfEnded();
  }

  context<Extra extends object>(extra: Extra): HandlerContext & Extra {
    return handlerContext(this, this.parts.fullLog, extra);
  }

  /** The context for a function that writes in the attempt's own transaction. */
  transactionalContext(): TransactionalContext {
    const { transaction } = this;
    const { tx } = transaction;
    this.#outbox ??= new LazyOutbox(() => tx, this.parts, this);
    return this.context({ tx, outbox: this.#outbox.outbox, complete: this.completeIn(transaction) });
  }

  completeIn(transaction: OwnedTransaction): InTransaction['complete'] {
    // The first run has given its answer, and the call may have been pruned since.
    if (this.snapshot.rebuild) return (): Promise<void> => transaction.write([]);
    return (call, answer): Promise<void> =>
      transaction.complete(completionOf(call, answer, (reason) => this.reason(reason)));
  }

  /** Runs the handler's `record`, if it has one, and commits it together with the evidence. */
  async commitEffect(handler: ExternalHandler | ReproducibleHandler, effect: StoredEffect): Promise<EffectReceipt> {
    if (handler.record) {
      const evidence = await this.#resultOf(effect);
      this.lease.throwIfEnded();
      const args: [unknown, EffectResult] = [this.operation.payload, evidence];
      unlessDeferred('record', await invoke(this, 'record', args, this.transactionalContext()));
    }
    return this.commit({ effect });
  }

  async commit(effect: Effect): Promise<EffectReceipt> {
    const [receipt] = await this.#commitBy((outbox) => this.transaction.commit([this.confirmation(effect, outbox)]));
    return receipt as EffectReceipt;
  }

  /** Commits what `onFailure` wrote, together with the operation's failure. */
  commitFailure(handled: string | undefined): Promise<void> {
    return this.#commitBy((outbox) => this.transaction.commitFailure({ ...this.confirmation({}, outbox), handled }));
  }

  confirmation({ skipped, skipsRest, effect }: Effect, outbox: LazyOutbox | undefined): Confirmation {
    const { rebuild } = this.snapshot;
    const hasEntries = outbox?.used === true && !rebuild;
    const { reservation } = this.lease;
    return {
      reservation,
      skipped,
      skipsRest: skipsRest || rebuild?.skipsRest,
      effect,
      hasEntries,
      awaitsPublication: hasEntries && this.awaitsPublication,
    };
  }

  async #commitBy<Result>(commit: (outbox: LazyOutbox | undefined) => Promise<Result>): Promise<Result> {
    const outbox = this.#outbox;
    if (outbox?.used) await outbox.finished();
    // A handler that returns after its signal may have stopped halfway, so its return says nothing.
    this.lease.throwIfEnded();
    const result = await commit(outbox);
    if (outbox?.used) this.parts.relay?.nudge();
    return result;
  }

  async #resultOf({ id, data }: StoredEffect): Promise<EffectResult> {
    return data ? { id, data: await this.parts.ledger.store.calls.readData(data) } : { id };
  }
}
