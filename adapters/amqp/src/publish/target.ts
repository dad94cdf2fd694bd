import type { PublishResult } from '@quittance/core';
import type { Sender, Delivery as Transfer } from 'rhea';
import { conditionOf } from '../wire/failure.ts';
import { flowOf, outcomeOf, replaceRing } from '../wire/rhea-internals.ts';
import type { Session } from '../wire/session.ts';

const STANDARD_FORMAT = 0;
const FAULTS_OF_THE_MESSAGE = /message-size-exceeded|decode-error|invalid-field|argument-(error|out-of-range)/;
/** The broker's own failure, which can come after it has stored the message. `failed` is ActiveMQ Classic's. */
const FAULTS_OF_THE_BROKER = /internal-error|timeout|^failed$/;

interface Send {
  readonly payload: Buffer;
  readonly resolve: (result: PublishResult) => void;
}

export function notSent(reason: string): PublishResult {
  return { status: 'refused', reason, permanent: false };
}

function verdictOf(transfer: Transfer): PublishResult {
  const outcome = outcomeOf(transfer);
  if (outcome === 'accepted') return { status: 'confirmed' };
  if (outcome === 'rejected') {
    const reason = conditionOf(transfer.remote_state?.error, 'The broker rejected it. The queue may be full.');
    if (FAULTS_OF_THE_BROKER.test(reason)) return { status: 'unknown', reason };
    return { status: 'refused', reason, permanent: FAULTS_OF_THE_MESSAGE.test(reason) };
  }
  if (outcome === 'released' || (outcome === 'modified' && !transfer.remote_state?.delivery_failed)) {
    return notSent(`The broker answered ${outcome}: no queue took the message.`);
  }
  return { status: 'unknown', reason: `The broker answered ${outcome ?? 'with no outcome'}.` };
}

/** A sending link. It keeps back what it has no credit for, so that it knows which messages never left. */
export class Target {
  readonly #session: Session;
  readonly #sender: Sender;
  readonly #waiting = new Set<Send>();
  readonly #inFlight = new Map<Transfer, Send>();
  #sent = 0;

  constructor(session: Session, sender: Sender) {
    this.#session = session;
    this.#sender = sender;
    const unsettled = replaceRing(session.rhea, 'outgoing');
    sender.on('sendable', () => this.#pump());
    for (const event of ['accepted', 'rejected', 'released', 'modified', 'settled']) {
      sender.on(event, ({ delivery }: { delivery: Transfer }) => {
        const send = this.#inFlight.get(delivery);
        if (!send) return;
        this.#inFlight.delete(delivery);
        unsettled.forget(delivery);
        if (!delivery.remote_settled) delivery.update(true);
        send.resolve(verdictOf(delivery));
      });
    }
    // rhea reports an outcome a tick after reading it, and the link's end at once.
    session.life.signal.addEventListener('abort', () => setImmediate(() => this.#giveUp()));
  }

  /** Never rejects. If `deadline` passes with no verdict, the link is given up. */
  async send(payload: Buffer, deadline: number): Promise<PublishResult> {
    const { life } = this.#session;
    if (life.failure) return notSent(life.failure.message);
    // The broker would end the link, and the verdicts of other messages with it.
    const limit = Number(this.#sender.max_message_size) || Number.POSITIVE_INFINITY;
    if (payload.length > limit) {
      const reason = `The message (${payload.length} bytes) is above the broker's limit of ${limit}.`;
      return { status: 'refused', reason, permanent: true };
    }
    const timer = setTimeout(
      () => life.end('the broker gave no credit or no verdict in time'),
      deadline - performance.now(),
    );
    const result = await new Promise<PublishResult>((resolve) => {
      this.#waiting.add({ payload, resolve });
      this.#pump();
    });
    clearTimeout(timer);
    return result;
  }

  #pump(): void {
    const flow = flowOf(this.#sender);
    for (const send of this.#waiting) {
      // rhea takes a message off the credit only when it writes it, a tick later.
      if (this.#session.life.failure || this.#sent >= flow.delivery_count + flow.credit) return;
      this.#sent++;
      this.#waiting.delete(send);
      this.#inFlight.set(this.#sender.send(send.payload, undefined, STANDARD_FORMAT), send);
    }
  }

  #giveUp(): void {
    const reason = String(this.#session.life.failure?.message);
    for (const { resolve } of this.#waiting) resolve(notSent(reason));
    for (const { resolve } of this.#inFlight.values()) resolve({ status: 'unknown', reason });
    this.#waiting.clear();
    this.#inFlight.clear();
  }
}
