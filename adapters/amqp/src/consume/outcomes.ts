import { setImmediate } from 'node:timers/promises';
import type { AckResult, ScopeLabel, Settlement } from '@quittance/core';
import type { Receiver, Delivery as Transfer } from 'rhea';
import type { Dialect } from '../brokers/dialect.ts';
import { conditionOf } from '../wire/failure.ts';
import { encodeOutcome, type OutcomeName, outcomeOf, type UnsettledDeliveries } from '../wire/rhea-internals.ts';
import type { Session } from '../wire/session.ts';

const REPLY_DEADLINE_MS = 5_000;
const LONGEST_REASON = 1_000;

export type Disposition = { readonly transfer: Transfer } & (
  | { readonly action: 'ack' | 'release' }
  | { readonly action: 'reject'; readonly reason: string }
);

/** States the outcomes of one link's deliveries, and reads what the broker's answer proves. */
export class Outcomes {
  readonly proves: ScopeLabel['ackProves'];
  readonly #session: Session;
  readonly #dialect: Dialect;
  readonly #unsettled: UnsettledDeliveries;
  readonly #stated = new WeakMap<Transfer, Settlement['action']>();
  readonly #flushed = new WeakSet<Transfer>();
  readonly #answered = new WeakSet<Transfer>();
  readonly #takenBack = new WeakSet<Transfer>();
  #writing: Promise<void> = Promise.resolve();

  constructor(session: Session, receiver: Receiver, dialect: Dialect, unsettled: UnsettledDeliveries) {
    this.#session = session;
    this.#dialect = dialect;
    this.#unsettled = unsettled;
    // Goes by the broker's answer: Artemis is asked for mode second, answers first, and never replies.
    if (receiver.rcv_settle_mode === 1) this.proves = 'confirmed';
    else this.proves = dialect.repliesInModeFirst ? 'accepted' : 'sent';
    receiver.on('settled', ({ delivery }: { delivery: Transfer }) => {
      // RabbitMQ answers even for a link that has closed, whose messages it has already requeued.
      if (!session.life.failure) this.#answered.add(delivery);
      unsettled.forget(delivery);
      session.life.changed();
    });
  }

  /** An outcome is stated once. A repeat only waits for the answer again. */
  async settle(dispositions: readonly Disposition[]): Promise<AckResult[]> {
    const lostAlready = this.#session.life.failure !== undefined;
    this.#writing = this.#writing.then(() => this.#write(dispositions));
    await this.#writing;
    const open = [...dispositions];
    await this.#session.life.until(() => {
      for (let last = open.at(-1); last && this.#verdict(last); last = open.at(-1)) open.pop();
      return open.length === 0;
    }, REPLY_DEADLINE_MS);
    const reason = this.#session.life.failure?.message ?? `no reply in ${REPLY_DEADLINE_MS} ms`;
    // Once the link is lost, no repeat can get a verdict.
    return dispositions.map(
      (disposition) => this.#verdict(disposition) ?? { status: lostAlready ? 'refused' : 'unknown', reason },
    );
  }

  /** For a delivery whose lock is lost. No outcome can help it now, and the broker will say no more of it. */
  abandon(transfer: Transfer): void {
    if (this.#stated.has(transfer)) return;
    this.#takenBack.add(transfer);
    this.#unsettled.forget(transfer);
  }

  /**
   * rhea writes the outcomes of one tick as ranges, and joins the first two without comparing them: an ack would take
   * its neighbour's release with it. So a tick has any number of acks, or one outcome of another kind.
   */
  async #write(dispositions: readonly Disposition[]): Promise<void> {
    const isPlainAck = ({ action, transfer }: Disposition): boolean => action === 'ack' && !transfer.remote_state;
    const ticks = [
      dispositions.filter(isPlainAck),
      ...dispositions.filter((one) => !isPlainAck(one)).map((one) => [one]),
    ];
    const { life, connection } = this.#session;
    for (const tick of ticks) {
      if (life.failure) return;
      for (const disposition of tick) this.#state(disposition);
      await setImmediate();
    }
    if (this.proves !== 'sent') return;
    connection.whenFlushed(() => {
      for (const { transfer } of dispositions) this.#flushed.add(transfer);
      life.changed();
    });
  }

  #state(disposition: Disposition): void {
    const { transfer, action } = disposition;
    if (this.#stated.has(transfer) || this.#takenBack.has(transfer)) return;
    this.#stated.set(transfer, action);
    // From 4.3 RabbitMQ releases a delivery that was held too long, and sends no more until it is settled.
    const takenBack = Boolean(transfer.remote_state) || transfer.remote_settled;
    if (takenBack) this.#takenBack.add(transfer);
    const final = takenBack || this.proves === 'sent';
    transfer.update(final, takenBack ? encodeOutcome('released') : this.#outcomeFor(disposition));
    if (final) this.#unsettled.forget(transfer);
  }

  #nameFor({ action }: Disposition): OutcomeName {
    return ({ ack: 'accepted', release: this.#dialect.release, reject: 'rejected' } as const)[action];
  }

  #outcomeFor(disposition: Disposition): unknown {
    const fields =
      disposition.action === 'reject'
        ? { error: this.#dialect.rejection(disposition.reason.slice(0, LONGEST_REASON)) }
        : { undeliverable_here: false };
    return encodeOutcome(this.#nameFor(disposition), fields);
  }

  #verdict(disposition: Disposition): AckResult | undefined {
    const { transfer, action } = disposition;
    const stated = this.#stated.get(transfer);
    if (this.#takenBack.has(transfer)) return refused('The broker had taken the delivery back.');
    if (!stated) return refused(`The link was lost (${this.#session.life.failure?.message}).`);
    if (stated !== action) return refused(`The delivery was already settled by ${stated}.`);
    if (this.proves === 'sent') return this.#flushed.has(transfer) ? { status: 'sent' } : undefined;
    if (!this.#answered.has(transfer)) return undefined;

    const answer = outcomeOf(transfer);
    const error = transfer.remote_state?.error;
    const echoed = disposition.action === 'reject' && error?.condition === this.#dialect.rejection('').condition;
    if (error && !echoed) return refused(conditionOf(error, 'The broker answered with an error.'));
    // Service Bus answers `accepted` to any outcome that it has carried out.
    if (answer === this.#nameFor(disposition) || (answer === 'accepted' && this.#dialect.locks))
      return { status: this.proves };
    return answer ? refused(`The broker settled it as ${answer}.`) : { status: 'accepted' };
  }
}

function refused(reason: string): AckResult {
  return { status: 'refused', reason };
}
