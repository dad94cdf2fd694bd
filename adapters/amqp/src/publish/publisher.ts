import {
  checkText,
  hasCode,
  messageOf,
  type OutgoingMessage,
  type Publisher,
  type PublishResult,
} from '@quittance/core';
import { type AmqpConnectionOptions, parseEndpoint } from '../endpoint.ts';
import { encode } from '../message/encode.ts';
import { notSent } from './target.ts';
import { Targets } from './targets.ts';

/** A broker to publish to. */
export interface AmqpPublisherOptions extends AmqpConnectionOptions {
  /** Where every message goes. Without it, each goes to its own `destination`. */
  readonly address?: string | undefined;
}

/** A send that starts by then has time to attach its link, and the call still ends within thirty seconds. */
const LAST_SEND_MS = 18_000;
const VERDICT_MS = 25_000;

interface Call {
  readonly targets: Targets;
  readonly address: string | undefined;
  readonly began: number;
}

async function send(message: OutgoingMessage, { targets, address, began }: Call): Promise<PublishResult> {
  if (performance.now() > began + LAST_SEND_MS)
    return notSent('The call ran out of time before the message could be sent.');
  try {
    const payload = encode(message);
    if ('flaw' in payload) return { status: 'refused', reason: payload.flaw, permanent: true };
    const target = await targets.at(address ?? checkText('destination', message.destination));
    return await target.send(payload, began + VERDICT_MS);
  } catch (error) {
    // A fault in the publisher's own options can be mended, and is no reason to give up on a message.
    const badDestination = hasCode(error, 'INVALID_OPTION') && address === undefined && !targets.ended;
    return { status: 'refused', reason: messageOf(error), permanent: badDestination };
  }
}

/**
 * Publishes durable messages to an AMQP 1.0 broker. Only the outcome `accepted` confirms one. Each has one data
 * section, and its id in `message_id`. The header `x-basic-type` also sets RabbitMQ's `type`, and `amqp-group-id` sets
 * `group_id` where there is no ordering key. Headers such as `amqp-ttl` and `amqp-user-id` are sent as application
 * properties, so that a dead letter does not expire.
 */
export function amqpPublisher(options: AmqpPublisherOptions): Publisher {
  const endpoint = parseEndpoint('amqpPublisher', options, ['address']);
  const address = options.address === undefined ? undefined : checkText('address', options.address);
  let current: Targets | undefined;

  return {
    async publish(messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
      if (messages.length === 0) return [];
      if (!current || current.ended) current = new Targets(endpoint);
      const call: Call = { targets: current, address, began: performance.now() };
      const lastOfKey = new Map<string, Promise<PublishResult>>();

      // A broker can refuse one message and take the next, so each waits for the verdict on the last of its key.
      async function sendAfter(message: OutgoingMessage, ahead?: Promise<PublishResult>): Promise<PublishResult> {
        if (ahead && (await ahead).status !== 'confirmed') {
          return notSent('An earlier message of its ordering key was not confirmed.');
        }
        return send(message, call);
      }

      return Promise.all(
        messages.map((message) => {
          const key = message.orderingKey;
          if (key === undefined) return sendAfter(message);
          const result = sendAfter(message, lastOfKey.get(key));
          lastOfKey.set(key, result);
          return result;
        }),
      );
    },

    async close(): Promise<void> {
      const closing = current;
      current = undefined;
      await closing?.close();
    },
  };
}
