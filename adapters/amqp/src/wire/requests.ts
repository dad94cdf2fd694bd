import { randomUUID } from 'node:crypto';
import type { EventContext, Message, Receiver, Sender } from 'rhea';
import { replaceRing, type UnsettledDeliveries } from './rhea-internals.ts';
import type { Session } from './session.ts';

const REPLY_DEADLINE_MS = 5_000;

/** Requests to a broker's management node, each matched with its reply. */
export class Requests {
  readonly #session: Session;
  readonly #sender: Sender;
  readonly #receiver: Receiver;
  readonly #replyTo: string;
  readonly #sent: UnsettledDeliveries;
  readonly #replies = new Map<unknown, Message | undefined>();

  constructor(session: Session, sender: Sender, receiver: Receiver, replyTo: string) {
    this.#session = session;
    this.#sender = sender;
    this.#receiver = receiver;
    this.#replyTo = replyTo;
    this.#sent = replaceRing(session.rhea, 'outgoing');
    receiver.on('message', ({ message, delivery }: EventContext) => {
      delivery?.accept();
      if (this.#replies.has(message?.correlation_id)) this.#replies.set(message?.correlation_id, message);
      session.life.changed();
    });
  }

  async ask(request: Message, ms: number = REPLY_DEADLINE_MS): Promise<Message> {
    const { life } = this.#session;
    life.check();
    const id = randomUUID();
    this.#replies.set(id, undefined);
    this.#receiver.add_credit(1);
    // RabbitMQ must have the credit for the reply before the request, and rhea would write the request first.
    await new Promise(setImmediate);
    const delivery = this.#sender.send({ ...request, message_id: id, reply_to: this.#replyTo });
    await life.until(() => this.#replies.get(id) !== undefined, ms);
    const reply = this.#replies.get(id);
    this.#replies.delete(id);
    if (!reply) {
      life.end(`no reply in ${ms} ms`);
      throw life.failure;
    }
    this.#sent.forget(delivery);
    return reply;
  }
}
