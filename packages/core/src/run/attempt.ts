import type { HandlerContext } from '../handler/context.ts';
import { withTx } from '../handler/driver.ts';
import type { RecordEffect, TransactionalContext } from '../handler/transactional.ts';
import { AttemptLease } from '../lease/attempt-lease.ts';
import type { Traced } from '../observe/tracing.ts';
import { LazyOutbox } from '../outbox/lazy-outbox.ts';
import type { Standing } from '../ports/ledger/standing.ts';
import type { Ending } from '../ports/ledger/store.ts';
import type { Confirmation, OwnedTransaction } from '../ports/ledger/transaction.ts';
import type { Operation } from '../reserve/operation.ts';
import type { Pipeline } from '../worker/services.ts';
import { handlerContext } from './context.ts';

/** A reservation that this worker has won. */
export interface Won {
  readonly standing: Standing;
  readonly owner: string;
  /** When the request for it was sent: its lease began, and `standing` was read, no earlier. */
  readonly askedAt: number;
}

/** What an attempt's lease and its ending need of the transaction that holds its work. */
export type Stake = Pick<OwnedTransaction, 'keepAlive' | 'rollBack' | 'interrupted'>;

/** What the handler's kind says of the effect. */
export type Effect = Pick<Confirmation, 'skipped' | 'effectId'>;

/** One run under one reservation: what each kind of handler works with. */
export class Attempt {
  readonly operation: Operation;
  readonly standing: Standing;
  readonly askedAt: number;
  readonly pipeline: Pipeline;
  readonly lease: AttemptLease;
  /** Its own transaction, or its part in a shared one. Absent while it has neither. */
  stake: Stake | undefined;
  /** Whether its work has run together with that of other messages, any of which may have used up its time. */
  inCompany = false;
  /** Set while a provider is being waited for, when a failure means something other than a failed attempt. */
  endingIfCut: ((reason: string) => Ending) | undefined;
  /** Whether an outside effect is known to exist, so that only its record can still fail. */
  effectKnown: boolean;
  /** What an attempt that did not succeed has shown of the things that its handler depends on. */
  sign: 'up' | 'down' | undefined;
  readonly startedAt: number;
  readonly traced: Traced | undefined;
  #transaction: OwnedTransaction | undefined;
  #outbox: LazyOutbox | undefined;

  constructor(operation: Operation, { standing, owner, askedAt }: Won, pipeline: Pipeline) {
    this.operation = operation;
    this.standing = standing;
    this.askedAt = askedAt;
    this.effectKnown = standing.calls?.effectId !== undefined;
    this.pipeline = pipeline;
    this.startedAt = pipeline.runtime.now();
    const { workflow, key } = operation.identity;
    this.traced = pipeline.tracing?.attempt(
      workflow,
      {
        'quittance.workflow': workflow,
        'quittance.key': key,
        'quittance.attempt': standing.attempts,
        'quittance.fence': standing.fence,
      },
      operation.held.traced,
    );
    const reservation = { operationId: standing.operationId, fence: standing.fence, owner };
    this.lease = new AttemptLease(reservation, operation.handler.policy.lease, askedAt, pipeline.runtime);
  }

  /** Its own transaction, which takes a connection only when a statement needs one. */
  get transaction(): OwnedTransaction {
    if (this.#transaction) return this.#transaction;
    const { lease } = this;
    const { books } = this.pipeline;
    // Nobody would roll back a transaction that began after the attempt was over.
    lease.throwIfEnded();
    this.#transaction = this.stake = books.store.begin({
      reservation: lease.reservation,
      leaseMs: lease.policy.durationMs,
      isolationLevel: this.operation.handler.policy.isolationLevel,
      onProgress: () => lease.advance(),
      onQueued: (queued): void => {
        lease.setQueued(queued);
        books.congestion.setQueued(queued);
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
    return this.operation.handler.awaitsPublication || this.pipeline.config.ackAfter === 'publication';
  }

  context<Extra extends object>(extra: Extra): HandlerContext & Extra {
    return handlerContext(this.operation, this.standing, this.lease, this.pipeline.log, extra);
  }

  /** Calls one of the handler's functions that is given `tx`. */
  inTransaction(call: (context: TransactionalContext) => unknown): unknown {
    const { tx } = this.transaction;
    this.#outbox ??= new LazyOutbox(() => tx, this.pipeline, this);
    const { outbox } = this.#outbox;
    return withTx(this.operation.handler.policy, tx, (own) => call(this.context({ tx: own, outbox })));
  }

  /** Runs a handler's `record`, if it has one, and commits it together with the evidence. */
  async commitEffect(effectId: string, record: RecordEffect<never> | undefined): Promise<Standing> {
    this.lease.throwIfEnded();
    if (record)
      await this.inTransaction((context) => record(this.operation.payload as never, { id: effectId }, context));
    return this.commit({ effectId });
  }

  async commit(effect: Effect): Promise<Standing> {
    const outbox = this.#outbox;
    if (outbox?.used) await outbox.finished();
    // A handler that returns after its signal may have stopped halfway, so its return says nothing.
    this.lease.throwIfEnded();
    const confirmation = this.confirmation(effect, outbox);
    await this.transaction.commit([confirmation]);
    if (outbox?.used) this.pipeline.relay?.nudge();
    return this.confirmedBy(confirmation);
  }

  confirmation({ skipped, effectId }: Effect, outbox: LazyOutbox | undefined): Confirmation {
    const awaitsPublication = outbox?.used === true && this.awaitsPublication;
    return { reservation: this.lease.reservation, skipped, effectId, awaitsPublication };
  }

  /** Where the operation stands once the ledger has committed `confirmation`, and only then. */
  confirmedBy({ awaitsPublication = false }: Confirmation): Standing {
    return { ...this.standing, state: 'effect-confirmed', owner: undefined, waitMs: 0, unpublished: awaitsPublication };
  }
}
